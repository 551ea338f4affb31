package sqldb_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zero/zero/internal/sqltest"
	"github.com/zero/zero/sqldb"
	"github.com/zero/zero/sqldb/mysql"
	"github.com/zero/zero/sqldb/postgres"
	"github.com/zero/zero/sqldb/sqlite"
	"github.com/zero/zero/zerotest"
)

func wantText(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got the error %v, want one with %q and no password", err, text)
	}
}

func open(t *testing.T, app *zerotest.App, opts ...sqldb.Option) *sqldb.DB {
	t.Helper()
	db, err := sqldb.Open(app.App, append(opts, sqlite.Driver(), postgres.Driver(), mysql.Driver())...)
	if err != nil {
		t.Fatal(err)
	}
	return db
}

func settingsOf(line string) map[string]string {
	settings := map[string]string{}
	for field := range strings.FieldsSeq(line) {
		key, value, _ := strings.Cut(field, "=")
		settings[key] = value
	}
	return settings
}

func TestOpenNamesWhatIsWrong(t *testing.T) {
	const postgresURL = "DB_DIALECT=postgres DB_URL=postgres://u:hunter2@localhost/d"
	for line, want := range map[string]string{
		"DB_HOST=localhost":                                             "set DB_DIALECT",
		"DB_DIALECT=oracle":                                             "sqlite, postgres, mysql",
		"SQLITE_PATH=:memory:":                                          "SQLITE_PATH",
		"DB_DIALECT=postgres DB_HOST=a,b":                               "DB_HOST must be one host",
		"DB_MAX_CONNECTIONS=0":                                          "DB_MAX_CONNECTIONS",
		"DB_DIALECT=MariaDB":                                            "DB_USER must be set",
		postgresURL + " DB_DIALECT=mysql":                               "mysql://",
		postgresURL + " DB_NAME=other":                                  "DB_NAME must not contradict",
		postgresURL + " DB_PORT=70000":                                  "DB_PORT",
		postgresURL + "?sslmode=prefer":                                 "DB_SSL_MODE",
		postgresURL + "?sslmode=verify-ca":                              "DB_TLS_CA_FILE",
		postgresURL + "?connect_timeout=hunter2":                        "DB_URL",
		"DB_DIALECT=postgres DB_URL=postgres://u:1/hunter2@localhost/d": "escaped",
	} {
		_, err := sqldb.Open(zerotest.NewApp(t, settingsOf(line)).App, sqlite.Driver(), postgres.Driver(), mysql.Driver())
		wantText(t, err, want)
	}
}

func TestOpenRefusesMigrationsThatWouldBeSkipped(t *testing.T) {
	for want, files := range map[string][]string{
		"users.sql must be named":               {"users.sql", ""},
		"postgresql/2_b.sql must be at the top": {"1_a.sql", "", "postgresql/2_b.sql", ""},
		"the same number":                       {"1_a.sql", "", "01_b.sql", ""},
		"no .sql file for sqlite":               {"postgres/1_a.sql", ""},
	} {
		_, err := sqldb.Open(zerotest.NewApp(t, nil).App, sqlite.Driver(), sqldb.Migrations(sqltest.Files(files...)))
		wantText(t, err, want)
	}
}

func TestTheDatabaseIsOpenOnlyWhileTheAppRuns(t *testing.T) {
	t.Chdir(t.TempDir())
	app := zerotest.NewApp(t, nil)
	db := open(t, app)
	query := func() error { _, err := sqldb.One[int](t.Context(), db, "select 1"); return err }
	wantText(t, query(), "when the app starts")
	app.Start()
	if err := query(); err != nil {
		t.Fatal(err)
	}
	wantText(t, db.AddMigrations("late", sqltest.Files("1_a.sql", "")), "before the app starts")
	if err := app.Close(context.Background()); err != nil {
		t.Fatal(err)
	}
	wantText(t, query(), "closed")
}

func TestStartGivesUpOnAServerThatIsDown(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	for _, dialect := range []string{"postgres", "mysql"} {
		app := zerotest.NewApp(t, settingsOf("DB_START_TIMEOUT_MS=1 DB_DIALECT="+dialect+" DB_URL="+dialect+"://u:hunter2@"+listener.Addr().String()+"/d"))
		open(t, app)
		wantText(t, app.App.Start(t.Context()), "DB_START_TIMEOUT_MS")
	}
}

func TestTheMigrateCommandServesEveryDatabase(t *testing.T) {
	t.Chdir(t.TempDir())
	args, stdout := os.Args, os.Stdout
	defer func() { os.Args, os.Stdout = args, stdout }()
	run := func(args ...string) string {
		app := zerotest.NewApp(t, map[string]string{"DB_MIGRATE": "false"})
		open(t, app, sqldb.Migrations(sqltest.Files("1_a.sql", "create table a (n integer);")))
		open(t, app, sqldb.Prefix("REPORTS"), sqldb.Migrations(sqltest.Files("1_b.sql", "create table b (n integer);")))
		out, err := os.Create(filepath.Join(t.TempDir(), "out"))
		if err != nil {
			t.Fatal(err)
		}
		defer out.Close()
		os.Args, os.Stdout = append([]string{"app"}, args...), out
		err = app.Run()
		os.Stdout = stdout
		text, _ := os.ReadFile(out.Name())
		if err != nil {
			return err.Error()
		}
		return strings.Join(strings.Fields(string(text)), " ")
	}
	const pending = "DATABASE SET FILE STATE sql app 1_a.sql pending sql-reports app 1_b.sql pending"
	if got := run("migrate", "status"); got != pending {
		t.Errorf("status printed %q", got)
	}
	if got := run("migrate", "down"); !strings.Contains(got, "the commands are") {
		t.Errorf("down gave %q", got)
	}
	if made, _ := os.ReadDir("."); len(made) > 0 {
		t.Errorf("status made %v", made)
	}
	if got := run("migrate"); got != strings.ReplaceAll(pending, "pending", "applied") {
		t.Errorf("migrate printed %q", got)
	}
	if _, err := os.Stat("data/reports.db"); err != nil {
		t.Error(err)
	}
}
