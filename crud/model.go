package crud

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/fields"
	"github.com/zero/zero/internal/sqlscan"
	"github.com/zero/zero/internal/sqltext"
)

var (
	uuidType = reflect.TypeFor[uuid.UUID]()
	timeType = reflect.TypeFor[time.Time]()
)

// A model is the columns of a row's struct. Hidden ones are in no statement.
type model struct {
	key      column
	selected []column
	writable []column
}

// A column has its field as JSON sees it, so Name is the JSON name.
type column struct {
	fields.Field
	sqlName, quoted string
}

// newModel panics at a mistake in row.
func newModel(row reflect.Type) *model {
	if row.Kind() != reflect.Struct {
		panic("the type must be a struct")
	}
	stored, err := sqlscan.Columns(row)
	if err != nil {
		panic(err)
	}
	m, keyName := new(model), findKey(stored)
	for _, field := range fields.JSON(row).Fields {
		if hasFlag(row, field, "hidden") {
			continue
		}
		at := slices.IndexFunc(stored, func(c sqlscan.Column) bool { return slices.Equal(c.Field.Index, field.Index) })
		if at < 0 {
			panic(fmt.Sprintf(`field %s is in the JSON but has no column; give it one, or json:"-"`, field.Name))
		}
		c, readOnly := column{field, stored[at].Name, quote(stored[at].Name)}, hasFlag(row, field, "readOnly")
		c.checkType(readOnly)
		m.selected = append(m.selected, c)
		switch {
		case !readOnly && c.sqlName != keyName:
			c.checkAbsence()
			m.writable = append(m.writable, c)
		case readOnly && c.sqlName == keyName:
			m.key = c
		}
	}
	switch {
	case m.key.Type == nil:
		panic(fmt.Sprintf(`the key %s is generated, so it must be in the JSON and have the tag readOnly:"true"`, keyName))
	case m.key.Type != uuidType && !isInteger(m.key.Type):
		panic(fmt.Sprintf("the key %s must be an integer or a uuid.UUID, not %v", keyName, m.key.Type))
	case len(m.writable) == 0:
		panic("it has no field that a client can set")
	}
	return m
}

// findKey returns the name of the key's column.
func findKey(columns []sqlscan.Column) (name string) {
	for _, c := range columns {
		for _, option := range c.Options {
			switch {
			case option != "key":
				panic(fmt.Sprintf(`field %s: the db tag has no option %q; to protect a field, use readOnly:"true" or json:"-"`, c.Field.Name, option))
			case name != "":
				panic("only one field can be the key")
			}
			name = c.Name
		}
	}
	if name != "" {
		return name
	}
	at := slices.IndexFunc(columns, func(c sqlscan.Column) bool { return strings.EqualFold(c.Name, "id") })
	if at < 0 {
		panic(`it needs a key: the column id, or a field with the tag db:",key"`)
	}
	return columns[at].Name
}

// hasFlag reports whether a tag is true on field, or on a struct that embeds it.
func hasFlag(row reflect.Type, field fields.Field, tag string) bool {
	for i := range field.Index {
		if row.FieldByIndex(field.Index[:i+1]).Tag.Get(tag) == "true" {
			return true
		}
	}
	return false
}

func isInteger(t reflect.Type) bool { return reflect.Zero(t).CanInt() || reflect.Zero(t).CanUint() }

func (c column) checkType(readOnly bool) {
	t := fields.Indirect(c.Type)
	switch k, methods := t.Kind(), reflect.PointerTo(t); {
	case k == reflect.Bool, k == reflect.String, isInteger(t), reflect.Zero(t).CanFloat(), t == timeType:
	case k == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
	case fields.Implements[sql.Scanner](methods) && (readOnly || fields.Implements[driver.Valuer](methods)):
	default:
		panic(fmt.Sprintf("field %s: to be a column, %v must be a sql.Scanner and a driver.Valuer", c.Name, t))
	}
}

// checkAbsence refuses a field whose zero value would be stored if a client left it out, or sent null.
func (c column) checkAbsence() {
	if c.Type.Kind() == reflect.Pointer {
		return
	}
	if c.Tag.Get("nullable") == "true" {
		panic(fmt.Sprintf("field %s is nullable, and null would store a zero; make it a pointer", c.Name))
	}
	required := c.Tag.Get("required")
	optional := required == "false" || required == "" && (c.HasOption("omitempty") || c.HasOption("omitzero"))
	if optional && c.Tag.Get("default") == "" {
		panic(fmt.Sprintf(`field %s can be left out, which would store a zero; make it a pointer, or give it a default or required:"true"`, c.Name))
	}
}

func (m *model) checkOwnerIsNotWritable(owner string) {
	if slices.ContainsFunc(append([]column{m.key}, m.writable...), func(c column) bool { return strings.EqualFold(c.sqlName, owner) }) {
		panic(fmt.Sprintf("the owner's column %s must be read-only or hidden, and not the key", owner))
	}
}

// argument returns c's value in row, which is addressable.
func (c column) argument(row reflect.Value) (any, error) {
	field := row.FieldByIndex(c.Index)
	if valuer, ok := reflect.TypeAssert[driver.Valuer](field.Addr()); ok {
		return valuer, nil
	}
	// An offset can move a time to a year that JSON cannot write, and every page with that row would fail.
	if value := reflect.Indirect(field); value.IsValid() && value.Type() == timeType {
		if year := value.Interface().(time.Time).UTC().Year(); year < 1 || year > 9999 {
			return nil, errInvalid.WithFields(zero.FieldError{Field: c.Name, Message: "must be in the years 1 to 9999, in UTC"})
		}
	}
	return field.Interface(), nil
}

func quote(name string) string {
	quoted, ok := sqltext.Quote(name)
	if !ok {
		panic(fmt.Sprintf("%q cannot be the name of a table or a column", name))
	}
	return quoted
}
