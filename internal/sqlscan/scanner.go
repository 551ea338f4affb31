package sqlscan

import (
	"database/sql"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A Scanner reads each row of one result as a T. It uses reflection once for the
// result, and not for each row, unless T is a pointer to a struct.
type Scanner[T any] struct {
	rows    *sql.Rows
	value   T
	pointee reflect.Value // the struct that is filled, if T points to one
	targets []any
	inline  [8]any // saves allocating targets
}

// New matches the columns of rows with T. Every column needs a field.
func New[T any](rows *sql.Rows) (*Scanner[T], error) {
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	s := &Scanner[T]{rows: rows}
	s.targets = s.inline[:0]
	row := reflect.ValueOf(&s.value).Elem()
	switch t := row.Type(); {
	case t.Kind() == reflect.Pointer && hasColumns(t.Elem()):
		s.pointee = reflect.New(t.Elem()).Elem()
		row = s.pointee
	case !hasColumns(t):
		if len(names) != 1 {
			return nil, fmt.Errorf("sqldb: %v holds one column, and the result has %d", t, len(names))
		}
		s.targets = append(s.targets, &s.value)
		return s, nil
	}
	m := mappingOf(row.Type())
	if m.err != nil {
		return nil, m.err
	}
	for _, name := range names {
		i, ok := m.byName[strings.ToLower(name)]
		if !ok {
			return nil, fmt.Errorf("sqldb: %v has no field for the column %q", row.Type(), name)
		}
		target := row.FieldByIndex(m.columns[i].Field.Index).Addr().Interface()
		if slices.Contains(s.targets, target) {
			return nil, fmt.Errorf("sqldb: the result has two columns named %q", name)
		}
		s.targets = append(s.targets, target)
	}
	return s, nil
}

// Scan returns the current row.
func (s *Scanner[T]) Scan() (T, error) {
	var empty T
	s.value = empty // rows must share no map or slice
	if s.pointee.IsValid() {
		s.pointee.SetZero()
	}
	if err := s.rows.Scan(s.targets...); err != nil {
		return empty, withoutValue(err, reflect.TypeFor[T]())
	}
	if !s.pointee.IsValid() {
		return s.value, nil
	}
	row := reflect.New(s.pointee.Type())
	row.Elem().Set(s.pointee)
	return row.Interface().(T), nil
}

type scanError struct {
	text  string
	cause error
}

func (e *scanError) Error() string { return e.text }
func (e *scanError) Unwrap() error { return e.cause }

// withoutValue drops the part of database/sql's error that quotes the value.
func withoutValue(err error, into reflect.Type) error {
	column, reason, found := strings.Cut(err.Error(), `": `)
	if !found || strings.HasPrefix(reason, "converting NULL to ") {
		return err
	}
	return &scanError{fmt.Sprintf(`%s": the value does not fit its place in %v`, column, into), err}
}
