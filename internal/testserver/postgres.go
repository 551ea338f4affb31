//go:build linux

package testserver

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// The account that every SQL server here has. It may create databases.
const (
	SQLUser     = "zero"
	SQLPassword = "test-password"
)

// StartPostgres runs PostgreSQL, with args after its own. It has the database postgres.
func StartPostgres(args ...string) (*Process, error) {
	return startPrepared("postgres", func(p *Process) error {
		initdb, err := exec.LookPath("initdb")
		if err != nil {
			return err
		}
		if initdb, err = filepath.EvalSymlinks(initdb); err != nil { // the server is beside it
			return err
		}
		p.Args = append([]string{filepath.Join(filepath.Dir(initdb), "postgres"), "-D", "data", "-h", "127.0.0.1", "-p", strconv.Itoa(p.Port), "-k", p.Dir,
			"-c", "max_connections=200", "-c", "shared_buffers=32MB", "-c", "dynamic_shared_memory_type=mmap"}, args...)
		p.Ready = func() error { return pingPostgres(p) }
		if err := os.WriteFile(filepath.Join(p.Dir, "password"), []byte(SQLPassword), 0o644); err != nil {
			return err
		}
		return p.run(initdb, "-D", "data", "-U", SQLUser, "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync")
	})
}

// PostgresURL returns the address of a database on PostgreSQL or PgBouncer.
func PostgresURL(p *Process, database string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", SQLUser, SQLPassword, p.Addr, database)
}

func pingPostgres(p *Process) error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	conn, err := pgconn.Connect(ctx, PostgresURL(p, "postgres"))
	if err != nil {
		return err
	}
	return conn.Close(ctx)
}
