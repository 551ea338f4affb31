package sqlqueue_test

import (
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/zero/zero/internal/pubsubtest"
	"github.com/zero/zero/internal/sqlqueuetest"
	"github.com/zero/zero/sqldb/sqlite"
)

func newFile(t *testing.T) sqlqueuetest.Database {
	return sqlqueuetest.Database{Driver: sqlite.Driver(), Settings: map[string]string{
		"SQLITE_PATH":       filepath.Join(t.TempDir(), "app.db"),
		"PUBSUB_TIMEOUT_MS": "60000", // apps take turns at the write lock
	}}
}

func TestContract(t *testing.T) {
	t.Parallel()
	// Each rule has its own file, so that none waits for another's write lock.
	var wg sync.WaitGroup
	for name, rule := range pubsubtest.Contract {
		wg.Go(func() { t.Run(name, func(t *testing.T) { rule(t, newFile(t).Target(), pubsubtest.NewTopic()) }) })
	}
	wg.Wait()
}

func TestSQLRules(t *testing.T) {
	t.Parallel()
	sqlqueuetest.Run(t, newFile(t))
}

// Only SQLite lets another program store such text.
func TestUnreadableHeadersThatAreNotUTF8AreDeadLettered(t *testing.T) {
	t.Parallel()
	app := newFile(t).NewApp(t)
	app.Subscribe("orders", nil)
	app.Start()
	app.Exec("insert into zero_pubsub_messages (topic, headers, body) values ('orders', ?, 'a')", "City: K\xf6ln")
	pubsubtest.Eventually(t, "an attempt to store the letter", func() bool { return strings.Contains(app.Logs(), "ERROR") })
	if !strings.Contains(app.Logs(), "dead-lettered") {
		t.Fatal("the letter was not stored")
	}
	if got := app.DeadLetters("orders", 1)[0].Header("Zero-Unreadable-Headers"); got != "City: K\uFFFDln" {
		t.Errorf("the letter has the headers %q", got)
	}
}
