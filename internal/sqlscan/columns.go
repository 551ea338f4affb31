// Package sqlscan maps columns to the fields of structs, and fills them from rows.
package sqlscan

import (
	"database/sql"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
)

// A Column is a struct field that a column fills.
type Column struct {
	Name    string
	Options []string            // what follows the name in the tag: `db:"id,readonly"`
	Field   reflect.StructField // its Index leads from the outermost struct
}

type mapping struct {
	columns []Column
	byName  map[string]int // in lower case
	err     error
}

var mappings sync.Map // reflect.Type to *mapping

// Columns lists the columns of a struct type, in the order of its fields. A
// column's name is its field's db tag, or else the field's name in snake case.
// Embedded structs are flattened. Unexported fields and those tagged "-" are left
// out. The caller must not change the result.
func Columns(structType reflect.Type) ([]Column, error) {
	m := mappingOf(structType)
	return m.columns, m.err
}

func mappingOf(structType reflect.Type) *mapping {
	if known, ok := mappings.Load(structType); ok {
		return known.(*mapping)
	}
	m := &mapping{byName: map[string]int{}}
	m.addFields(structType, nil)
	mappings.Store(structType, m)
	return m
}

func (m *mapping) addFields(structType reflect.Type, path []int) {
	for field := range structType.Fields() {
		field.Index = slices.Concat(path, field.Index)
		tag := strings.Split(field.Tag.Get("db"), ",")
		name := tag[0]
		switch {
		case name == "-":
		case field.Anonymous && name == "" && hasColumns(field.Type):
			m.addFields(field.Type, field.Index)
		case field.IsExported():
			if name == "" {
				name = snakeCase(field.Name)
			}
			if other, taken := m.byName[strings.ToLower(name)]; taken {
				m.err = fmt.Errorf("sqldb: the fields %s and %s both have the column %q", m.columns[other].Field.Name, field.Name, name)
			}
			m.byName[strings.ToLower(name)] = len(m.columns)
			m.columns = append(m.columns, Column{Name: name, Options: tag[1:], Field: field})
		}
	}
}

// hasColumns tells a struct that holds a row from a type that holds one value.
func hasColumns(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t != reflect.TypeFor[time.Time]() && !reflect.PointerTo(t).Implements(reflect.TypeFor[sql.Scanner]())
}

// snakeCase turns UserID into user_id, HTTPStatus into http_status and TagIDs into tag_ids.
func snakeCase(name string) string {
	var out strings.Builder
	letters := []rune(name)
	for i, r := range letters {
		if i > 0 && unicode.IsUpper(r) && letters[i-1] != '_' {
			rest := letters[i+1:]
			startsWord := len(rest) > 0 && unicode.IsLower(rest[0]) && string(rest) != "s"
			if startsWord || !unicode.IsUpper(letters[i-1]) {
				out.WriteByte('_')
			}
		}
		out.WriteRune(unicode.ToLower(r))
	}
	return out.String()
}
