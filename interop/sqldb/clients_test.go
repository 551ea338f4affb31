package sqldb_test

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	gormmysql "gorm.io/driver/mysql"
	gormpostgres "gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/zero/zero/internal/sqltest"
	"github.com/zero/zero/internal/sqltext"
	"github.com/zero/zero/sqldb"
)

var errUndo = errors.New("undo")

type product struct {
	gorm.Model
	Code string `gorm:"uniqueIndex;size:40"`
}

func (s server) checkGORM(t *testing.T) {
	_, db := start(t, s.newDatabase(t), s.driver)
	openORM := func(pool gorm.ConnPool) *gorm.DB {
		dialector := gormpostgres.New(gormpostgres.Config{Conn: pool})
		if db.Dialect() == "mysql" {
			dialector = gormmysql.New(gormmysql.Config{Conn: pool})
		}
		orm, err := gorm.Open(dialector, &gorm.Config{Logger: logger.Discard})
		require.NoError(t, err)
		return orm
	}
	orm := openORM(db.SQL())
	require.NoError(t, orm.AutoMigrate(&product{}))
	require.NoError(t, orm.AutoMigrate(&product{}), "the second reads the columns' types")
	require.NoError(t, orm.Transaction(func(tx *gorm.DB) error {
		require.NoError(t, tx.Create(&product{Code: "hunter2"}).Error)
		err := tx.Transaction(func(tx *gorm.DB) error { return tx.Create(&product{Code: "hunter2"}).Error })
		require.ErrorIs(t, err, sqldb.ErrConflict)
		require.NotContains(t, err.Error(), "hunter2")
		return tx.Create(&product{Code: "second"}).Error
	}))

	joining := openORM(db)
	require.ErrorIs(t, db.Tx(t.Context(), func(ctx context.Context) error {
		require.NoError(t, joining.WithContext(ctx).Create(&product{Code: "undone"}).Error)
		return errUndo
	}), errUndo)

	var codes []string
	require.NoError(t, orm.Model(&product{}).Order("id").Pluck("code", &codes).Error)
	require.Equal(t, []string{"hunter2", "second"}, codes)
}

// dbtx is the interface that sqlc's code for database/sql takes.
type dbtx interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	PrepareContext(context.Context, string) (*sql.Stmt, error)
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

func (s server) checkSQLC(t *testing.T) {
	app, db := start(t, s.newDatabase(t), s.driver, sqldb.Migrations(sqltest.Files("1_authors.sql", "create table authors (id integer primary key, bio text);")))
	var queries dbtx = db
	create := sqltext.Rebind(db.Dialect(), "-- name: CreateAuthor :one\nINSERT INTO authors (id, bio) VALUES (?, ?) RETURNING id, bio\n")
	id, bio := 0, sql.NullString{}
	require.ErrorIs(t, db.Tx(t.Context(), func(ctx context.Context) error {
		require.NoError(t, queries.QueryRowContext(ctx, create, 1, sql.NullString{String: "a", Valid: true}).Scan(&id, &bio))
		return errUndo
	}), errUndo)
	require.Equal(t, "a", bio.String)
	require.ErrorIs(t, queries.QueryRowContext(t.Context(), "select id from authors").Scan(&id), sql.ErrNoRows)
	require.Contains(t, app.Call("GET", "/metrics", nil).Body, `app_sql_response_count{database="sql",operation="insert",status="ok"} 1`)
}
