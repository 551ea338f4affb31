package sqlscan

import (
	"database/sql"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestColumns(t *testing.T) {
	type stamps struct{ CreatedAt time.Time }
	type row struct {
		ID int `db:",readonly"`
		stamps
		UserID, HTTPStatus, TagIDs, Line2 int
		Note                              sql.NullString `db:"remark"`
		Skipped                           int            `db:"-"`
		_                                 int
	}
	columns, err := Columns(reflect.TypeFor[row]())
	var got []string
	for _, column := range columns {
		got = append(append(got, column.Name), column.Options...)
	}
	if want := "id readonly created_at user_id http_status tag_ids line2 remark"; err != nil || strings.Join(got, " ") != want {
		t.Errorf("got %v, %v", got, err)
	}

	type clash struct {
		stamps
		Made time.Time `db:"created_at"`
	}
	if _, err := Columns(reflect.TypeFor[clash]()); err == nil {
		t.Error("two fields share a column")
	}
}
