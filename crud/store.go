package crud

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/zero/zero"
	"github.com/zero/zero/api"
	"github.com/zero/zero/internal/sqldriver"
	"github.com/zero/zero/internal/sqltext"
	"github.com/zero/zero/sqldb"
)

const deadlockRetries = 3

var (
	errInvalid    = zero.NewError(http.StatusUnprocessableEntity, "the request is not valid")
	errBadValue   = zero.NewError(http.StatusUnprocessableEntity, "a value is not one that its column allows")
	errForeignKey = zero.NewError(http.StatusConflict, "the change would leave a reference to a row that does not exist")
)

type key interface{ int64 | uuid.UUID }

// A store runs the statements of one table. Their text comes only from T and
// from Add's arguments.
type store[T any, K key] struct {
	*model
	db    *sqldb.DB
	owner ownership

	table     string // quoted
	selectAll string
	keyParam  string // the placeholder for a key
	forUpdate string
}

func newStore[T any, K key](db *sqldb.DB, table string, m *model) *store[T, K] {
	s := &store[T, K]{model: m, db: db, table: quote(table), keyParam: "?"}
	names := make([]string, len(m.selected))
	for i, c := range m.selected {
		names[i] = c.quoted
	}
	s.selectAll = "select " + strings.Join(names, ", ") + " from " + s.table
	if db.Dialect() == sqltext.Postgres && m.key.Type != uuidType {
		s.keyParam = "?::bigint" // or a key too large for the column would be an error, and not a 404
	}
	if db.Dialect() != sqltext.SQLite { // where a transaction is the only writer
		s.forUpdate = " for update"
	}
	return s
}

func (s *store[T, K]) rebind(statement string) string {
	return sqltext.Rebind(s.db.Dialect(), statement)
}

func (s *store[T, K]) keyOf(row T) K {
	return reflect.ValueOf(row).FieldByIndex(s.key.Index).Convert(reflect.TypeFor[K]()).Interface().(K)
}

// where returns the clause for the owner's rows whose key compares so with id.
// With no operator, it is for all the owner's rows.
func (s *store[T, K]) where(owner, operator string, id K) (clause string, args []any) {
	clause = " where true"
	if operator != "" {
		clause, args = " where "+s.key.quoted+" "+operator+" "+s.keyParam, []any{id}
	}
	if s.owner.column != "" {
		clause, args = clause+" and "+s.owner.quoted+" = ?", append(args, owner)
	}
	return clause, args
}

func (s *store[T, K]) checkTable(ctx context.Context) error {
	var id K
	clause, args := s.where("", "=", id)
	if _, err := sqldb.All[T](ctx, s.db, s.rebind(s.selectAll+clause+" limit 0"), args...); err != nil {
		return fmt.Errorf("crud: checking the table %s against %v: %w", s.table, reflect.TypeFor[T](), err)
	}
	return nil
}

func (s *store[T, K]) list(ctx context.Context, owner, cursor string, limit int) (p page[T], err error) {
	var after K
	operator := ""
	if cursor != "" {
		operator = ">"
		if after, err = decodeCursor[K](s.table, owner, cursor); err != nil {
			return p, err
		}
	}
	clause, args := s.where(owner, operator, after)
	query := s.rebind(s.selectAll + clause + " order by " + s.key.quoted + " limit ?")
	p.Items, err = sqldb.All[T](ctx, s.db, query, append(args, limit+1)...) // one more shows that a page follows
	if len(p.Items) > limit {
		p.Items, p.NextCursor = p.Items[:limit], encodeCursor(s.table, owner, s.keyOf(p.Items[limit-1]))
	}
	return p, err
}

func (s *store[T, K]) read(ctx context.Context, owner string, id K, lock string) (T, error) {
	clause, args := s.where(owner, "=", id)
	return sqldb.One[T](ctx, s.db, s.rebind(s.selectAll+clause+lock), args...)
}

func (s *store[T, K]) create(ctx context.Context, owner string, row T) (T, error) {
	return s.write(ctx, owner, func(ctx context.Context) (id K, err error) {
		names, args, err := namesAndValues(&row, s.writable)
		if err != nil {
			return id, err
		}
		if s.owner.column != "" {
			names, args = append(names, s.owner.quoted), append(args, owner)
		}
		return s.insert(ctx, names, args)
	})
}

// insert returns the key that it, or the database, generated.
func (s *store[T, K]) insert(ctx context.Context, names []string, args []any) (id K, err error) {
	generated, isUUID := any(&id).(*uuid.UUID)
	if isUUID {
		*generated = uuid.Must(uuid.NewV7()) // crypto/rand does not fail
		names, args = append(names, s.key.quoted), append(args, id)
	}
	statement := "insert into " + s.table + " (" + strings.Join(names, ", ") + ") values (?" + strings.Repeat(", ?", len(args)-1) + ")"
	if !isUUID && s.db.Dialect() != sqltext.MySQL {
		return sqldb.One[K](ctx, s.db, s.rebind(statement+" returning "+s.key.quoted), args...)
	}
	result, err := s.db.ExecContext(ctx, s.rebind(statement), args...)
	if err != nil || isUUID {
		return id, err
	}
	last, err := result.LastInsertId()
	if err == nil && last == 0 {
		err = fmt.Errorf("crud: the key of %s must be auto_increment", s.table)
	}
	return any(last).(K), err
}

func (s *store[T, K]) update(ctx context.Context, owner string, id K, patch api.Partial[T]) (T, error) {
	sent := slices.DeleteFunc(slices.Clone(s.writable), func(c column) bool { return !patch.Has(c.Name) })
	return s.write(ctx, owner, func(ctx context.Context) (K, error) {
		row, err := s.read(ctx, owner, id, s.forUpdate)
		if err != nil || len(sent) == 0 {
			return id, err
		}
		patch.ApplyTo(&row)
		if err := validate(&row); err != nil {
			return id, err
		}
		names, values, err := namesAndValues(&row, sent)
		if err != nil {
			return id, err
		}
		clause, args := s.where(owner, "=", id)
		_, err = s.db.ExecContext(ctx, s.rebind("update "+s.table+" set "+strings.Join(names, " = ?, ")+" = ?"+clause), append(values, args...)...)
		return id, err
	})
}

// write runs change in a transaction, and returns its row as defaults and triggers left it.
func (s *store[T, K]) write(ctx context.Context, owner string, change func(context.Context) (K, error)) (row T, err error) {
	err = s.db.Tx(ctx, func(ctx context.Context) error {
		id, err := change(ctx)
		if err == nil {
			row, err = s.read(ctx, owner, id, "")
		}
		return err
	}, sqldb.Retry(deadlockRetries))
	return row, explainRefusal(err)
}

func (s *store[T, K]) delete(ctx context.Context, owner string, id K) error {
	clause, args := s.where(owner, "=", id)
	result, err := s.db.ExecContext(ctx, s.rebind("delete from "+s.table+clause), args...)
	if err != nil {
		return explainRefusal(err)
	}
	deleted, err := result.RowsAffected()
	if err == nil && deleted == 0 {
		return sql.ErrNoRows
	}
	return err
}

func namesAndValues[T any](row *T, columns []column) (names []string, values []any, err error) {
	for _, c := range columns {
		value, err := c.argument(reflect.ValueOf(row).Elem())
		if err != nil {
			return nil, nil, err
		}
		names, values = append(names, c.quoted), append(values, value)
	}
	return names, values, nil
}

// validate gives a patched row the check that api gives a whole body.
func validate[T any](row *T) error {
	validator, ok := any(row).(interface{ Validate() error })
	if !ok {
		return nil
	}
	err := validator.Validate()
	if err == nil || errors.As(err, new(*zero.Error)) {
		return err
	}
	return errInvalid.WithCause(err)
}

// explainRefusal gives a 4xx to a write that the database refused for the client's values.
func explainRefusal(err error) error {
	switch sqldriver.KindOf(err) {
	case sqldriver.ForeignKey:
		return errForeignKey.WithCause(err)
	case sqldriver.BadValue:
		return errBadValue.WithCause(err)
	default:
		return err
	}
}
