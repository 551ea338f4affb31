package main

import (
	"context"
	"database/sql"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/gofiber/fiber/v3"
	"github.com/gofiber/fiber/v3/middleware/recover"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	gormpostgres "gorm.io/driver/postgres"
	"gorm.io/gorm"

	"github.com/zero/zero"
	"github.com/zero/zero/bench/internal/payload"
	"github.com/zero/zero/bench/internal/peer"
	"github.com/zero/zero/sqldb"
	"github.com/zero/zero/sqldb/postgres"
)

const (
	query    = "select id, name, email, active, created_at from users where id <= $1 order by id"
	poolSize = 16 // sqldb's default
)

type user struct {
	ID        int64     `json:"id"`
	Name      string    `json:"name"`
	Email     string    `json:"email"`
	Active    bool      `json:"active"`
	CreatedAt time.Time `json:"created_at"`
}

// Each server answers /users/{count} with that many rows, and logs and times the request.
var servers = map[string]func() error{"sqldb": serveSQLDB, "database-sql": serveBare, "gin-gorm": serveGin, "fiber-pgx": serveFiber}

// A reader returns the first count users.
type reader func(ctx context.Context, count int) ([]user, error)

func serveZero(app *zero.App, read reader) error {
	app.Get("/users/{count}", func(ctx *zero.Context) error {
		count, _ := strconv.Atoi(ctx.Param("count"))
		users, err := read(ctx, count)
		if err != nil {
			return err
		}
		return ctx.JSON(users)
	})
	return app.Run()
}

func serveSQLDB() error {
	app, err := zero.New()
	if err != nil {
		return err
	}
	db, err := sqldb.Open(app, postgres.Driver())
	if err != nil {
		return err
	}
	return serveZero(app, sqldbReader(db))
}

func sqldbReader(db *sqldb.DB) reader {
	return func(ctx context.Context, count int) ([]user, error) { return sqldb.All[user](ctx, db, query, count) }
}

func serveBare() error {
	app, err := zero.New()
	if err != nil {
		return err
	}
	pool, err := openPool(os.Getenv("DB_URL"))
	if err != nil {
		return err
	}
	return serveZero(app, bareReader(pool))
}

func bareReader(pool *sql.DB) reader {
	return func(ctx context.Context, count int) (users []user, err error) {
		rows, err := pool.QueryContext(ctx, query, count)
		if err != nil {
			return nil, err
		}
		defer rows.Close()
		var u user
		for rows.Next() {
			if err := rows.Scan(&u.ID, &u.Name, &u.Email, &u.Active, &u.CreatedAt); err != nil {
				return nil, err
			}
			users = append(users, u)
		}
		return users, rows.Err()
	}
}

func openPool(url string) (*sql.DB, error) {
	pool, err := sql.Open("pgx", url)
	if err == nil {
		pool.SetMaxOpenConns(poolSize)
		pool.SetMaxIdleConns(poolSize)
	}
	return pool, err
}

func serveGin() error {
	pool, err := openPool(os.Getenv("DB_URL"))
	if err != nil {
		return err
	}
	orm, err := gorm.Open(gormpostgres.New(gormpostgres.Config{Conn: pool}))
	if err != nil {
		return err
	}
	gin.SetMode(gin.ReleaseMode)
	router, stack := gin.New(), peer.NewBufferedStack()
	router.Use(gin.Recovery())
	router.GET("/users/:count", func(c *gin.Context) {
		start := time.Now()
		count, _ := strconv.Atoi(c.Param("count"))
		var users []user
		if err := orm.WithContext(c.Request.Context()).Where("id <= ?", count).Order("id").Find(&users).Error; err != nil {
			c.JSON(peer.Failure(err))
			return
		}
		c.JSON(http.StatusOK, payload.Wrap(users))
		stack.Served(c.Request.Method, c.FullPath(), c.Request.URL.Path, http.StatusOK, start)
	})
	return http.ListenAndServe(peer.ReadSettings().Addr, router)
}

func serveFiber() error {
	pool, err := pgxpool.New(context.Background(), os.Getenv("DB_URL")+"&pool_max_conns="+strconv.Itoa(poolSize))
	if err != nil {
		return err
	}
	app, stack := fiber.New(), peer.NewBufferedStack()
	app.Use(recover.New())
	app.Get("/users/:count", func(c fiber.Ctx) error {
		start := time.Now()
		count, _ := strconv.Atoi(c.Params("count"))
		rows, _ := pool.Query(c.Context(), query, count) // CollectRows returns the error
		users, err := pgx.CollectRows(rows, pgx.RowToStructByName[user])
		if err != nil {
			return err
		}
		defer stack.Served(c.Method(), c.Route().Path, c.Path(), http.StatusOK, start)
		return c.JSON(payload.Wrap(users))
	})
	return app.Listen(peer.ReadSettings().Addr, fiber.ListenConfig{DisableStartupMessage: true})
}
