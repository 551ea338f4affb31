//go:build linux

package testserver

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	_ "github.com/go-sql-driver/mysql" // for the readiness check
)

// StartMariaDB runs MariaDB, with args after its own. It has the database zero.
func StartMariaDB(args ...string) (*Process, error) {
	return startPrepared("mariadb", func(p *Process) error {
		common := []string{"--no-defaults", "--datadir=" + filepath.Join(p.Dir, "data"), "--innodb-log-file-size=16M", "--innodb-buffer-pool-size=32M"}
		setup := filepath.Join(p.Dir, "setup.sql")
		p.Args = slices.Concat([]string{"mariadbd"}, common, []string{"--bind-address=127.0.0.1", "--port=" + strconv.Itoa(p.Port),
			"--socket=" + filepath.Join(p.Dir, "socket"), "--skip-name-resolve", "--character-set-server=utf8mb4", "--init-file=" + setup}, args)
		p.Ready = func() error {
			pool, err := sql.Open("mysql", fmt.Sprintf("%s:%s@tcp(%s)/zero?timeout=10s&readTimeout=10s", SQLUser, SQLPassword, p.Addr))
			if err != nil {
				return err
			}
			defer pool.Close()
			return pool.Ping()
		}
		statements := fmt.Sprintf("create database if not exists zero;\ngrant all on *.* to '%s'@'127.0.0.1' identified by '%s';\n", SQLUser, SQLPassword)
		if err := os.WriteFile(setup, []byte(statements), 0o644); err != nil {
			return err
		}
		return p.run("mariadb-install-db", append(common, "--skip-test-db")...)
	})
}

// MariaDBURL returns the address of a database, as DB_URL takes it.
func MariaDBURL(p *Process, database string) string {
	return fmt.Sprintf("mysql://%s:%s@%s/%s", SQLUser, SQLPassword, p.Addr, database)
}
