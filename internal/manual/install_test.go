//go:build slow

package manual

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/zero/zero/internal/testport"
)

// The tutorial, done as a new user would: in an empty directory, with zero fetched
// by go get from a git repository, and no other source than the page.
func TestANewUserCanInstallZeroAndFollowTheTutorial(t *testing.T) {
	t.Parallel()
	page, backend := read(t, "docs/tutorial.md"), t.TempDir()
	programs, settings := blocks(page, "go"), blocks(page, "ini")
	for i, name := range []string{"stock", "payments", "shop"} {
		write(t, filepath.Join(backend, name, "main.go"), programs[i].code)
		write(t, filepath.Join(backend, name, "configs", ".env"), settings[i].code)
	}
	env := publish(t)
	run(t, backend, env, "go", "mod", "init", "backend")
	run(t, backend, env, "go", "get", module)
	run(t, backend, env, "go", "build", "-o", "bin/", "./...")

	stock, stopStock := start(t, backend, "stock")
	payments, _ := start(t, backend, "payments")
	shop, _ := start(t, backend, "shop", "SERVICE_STOCK_URL="+stock, "SERVICE_PAYMENTS_URL="+payments,
		"SERVICE_STOCK_CB_COOLDOWN_MS=60000") // the open breaker must outlast a stall
	order := func(item string) string {
		status, body := send(t, http.MethodPost, shop+"/orders", url.Values{"item": {item}}.Encode(), http.Header{"Content-Type": {"application/x-www-form-urlencoded"}})
		return fmt.Sprint(status, " ", body)
	}

	rows := regexp.MustCompile("(?m)^\\| `(.*?)` \\| (\\d+) \\| `(.*?)`").FindAllStringSubmatch(page, -1)
	if len(rows) != 3 {
		t.Fatalf("the page's table has %d rows", len(rows))
	}
	for _, row := range rows {
		if got, want := order(row[1]), row[2]+" "+row[3]; got != want {
			t.Errorf("ordering %s gave %s, and the page says %s", row[1], got, want)
		}
	}
	stopStock()
	for i, want := range []string{"502", "502", "503"} {
		if got := order("green tea"); !strings.HasPrefix(got, want) {
			t.Errorf("order %d without stock gave %s, want %s", i+1, got, want)
		}
	}
}

// The shop's files, copied as docs/shop.md says. Outside zero's module, an import of internal/ would not compile.
func TestANewUserCanInstallZeroAndRunTheShop(t *testing.T) {
	t.Parallel()
	backend, env := t.TempDir(), publish(t)
	source := os.DirFS(filepath.Join(root, "cmd", "example-shop"))
	if err := errors.Join(os.CopyFS(filepath.Join(backend, "shop"), source), os.RemoveAll(filepath.Join(backend, "shop", "data"))); err != nil {
		t.Fatal(err)
	}
	run(t, backend, env, "go", "mod", "init", "backend")
	run(t, backend, env, "go", "get", module)
	run(t, backend, env, "go", "mod", "tidy")
	run(t, backend, env, "go", "build", "-o", "bin/", "./...")

	standIns := testport.Address(t)
	shop, _ := start(t, backend, "shop", "APP_ENV=demo", "STAND_INS_ADDR="+standIns)
	_, token := send(t, http.MethodGet, "http://"+standIns+"/token", "", nil)
	header := http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Idempotency-Key": {"first"}}
	status, body := send(t, http.MethodPost, shop+"/orders", `{"sku":"tea","quantity":2}`, header)
	var order struct{ Data struct{ ID string } }
	if err := json.Unmarshal([]byte(body), &order); err != nil || status != http.StatusCreated {
		t.Fatalf("the order got %d %s", status, body)
	}
	for deadline := time.Now().Add(time.Minute); !strings.Contains(body, `"status":"shipped"`); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the order was not shipped: %s", body)
		}
		_, body = send(t, http.MethodGet, shop+"/orders/"+order.Data.ID, "", header)
	}
}

const rootOnlyProgram = `package main

import (
	"log"

	"` + module + `"
)

func main() {
	app, err := zero.New()
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(app.Run())
}
`

// releasedModules are those that the root package linked in the release d26075a.
var releasedModules = strings.Fields(`
	github.com/MicahParks/jwkset github.com/agnivade/levenshtein github.com/beorn7/perks github.com/cespare/xxhash/v2
	github.com/coder/websocket github.com/go-chi/chi/v5 github.com/go-chi/cors github.com/go-logr/logr github.com/go-logr/stdr
	github.com/goccy/go-json github.com/golang-jwt/jwt/v5 github.com/google/uuid github.com/joho/godotenv
	github.com/klauspost/compress github.com/munnerz/goautoneg github.com/prometheus/client_golang github.com/prometheus/client_model
	github.com/prometheus/common github.com/prometheus/procfs github.com/robfig/cron/v3 github.com/sony/gobreaker/v2
	github.com/swaggest/swgui go.opentelemetry.io/auto/sdk go.opentelemetry.io/otel go.opentelemetry.io/otel/exporters/otlp/otlptrace
	go.opentelemetry.io/otel/log go.opentelemetry.io/otel/metric go.opentelemetry.io/otel/sdk go.opentelemetry.io/otel/trace
	go.opentelemetry.io/proto/otlp go.uber.org/multierr go.uber.org/zap golang.org/x/net golang.org/x/oauth2 golang.org/x/sys
	golang.org/x/term golang.org/x/text golang.org/x/time google.golang.org/protobuf`)

var backendClient = regexp.MustCompile(`redis|pgx|mysql|sqlite|goose|minio|nats|franz-go|kafka|mqtt|paho`)

func TestAnInstallOfTheRootAloneBringsNoBackend(t *testing.T) {
	t.Parallel()
	app, env := t.TempDir(), publish(t)
	write(t, filepath.Join(app, "main.go"), rootOnlyProgram)
	run(t, app, env, "go", "mod", "init", "app")
	downloads := os.DirFS(filepath.Join(strings.TrimSpace(run(t, app, env, "go", "env", "GOMODCACHE")), "cache", "download"))

	// Tidy also fetches what the tests of each imported package import.
	for _, step := range []string{"get " + module, "build", "mod tidy"} {
		run(t, app, env, "go", strings.Fields(step)...)
		var archives []string // a go.mod file alone holds no code
		err := fs.WalkDir(downloads, ".", func(name string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(name, ".zip") {
				archives = append(archives, name)
			}
			return err
		})
		if err != nil || len(archives) == 0 {
			t.Fatalf("found no downloads: %v", err)
		}
		if clients := slices.DeleteFunc(archives, func(name string) bool { return !backendClient.MatchString(name) }); len(clients) > 0 {
			t.Errorf("after go %s, the cache holds %s", step, clients)
		}
	}

	linked := regexp.MustCompile(`(?m)^\tdep\t(\S+)`).FindAllStringSubmatch(run(t, app, env, "go", "version", "-m", "app"), -1)
	if len(linked) == 0 {
		t.Fatal("go version -m lists no module")
	}
	for _, dep := range linked {
		if dep[1] != module && !slices.Contains(releasedModules, dep[1]) {
			t.Errorf("the root package now links %s", dep[1])
		}
	}
}

func send(t *testing.T, method, url, body string, header http.Header) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	maps.Copy(request.Header, header)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

// publish commits the working tree to a new repository, and returns an
// environment in which the go command finds zero there. The module cache is a
// new one, so that the user's own never holds this version; it is filled from
// the user's, and from their proxy only if that lacks something.
func publish(t *testing.T) []string {
	repository, cache := t.TempDir(), t.TempDir()
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && (name == ".git" || name == "bin" || name == "bench" || name == "interop"):
			return fs.SkipDir
		case name == ".git": // in a worktree this is a file, and its copy would lead git to the real repository
		case entry.Type().IsRegular():
			write(t, filepath.Join(repository, name), read(t, name))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	own := strings.Fields(run(t, ".", nil, "go", "env", "GOMODCACHE", "GOPROXY"))
	env := []string{
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_COUNT=3",
		"GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		"GIT_CONFIG_KEY_1=user.name", "GIT_CONFIG_VALUE_1=test", "GIT_CONFIG_KEY_2=user.email", "GIT_CONFIG_VALUE_2=test@example.invalid",
		"GIT_ALLOW_PROTOCOL=file", "GOPRIVATE=" + module, "GOSUMDB=off", "GOWORK=off", "GOFLAGS=-modcacherw -trimpath -buildvcs=false",
		"GOMODCACHE=" + cache, "GOPROXY=file://" + filepath.Join(own[0], "cache", "download") + "," + own[1],
	}
	run(t, repository, env, "git", "init", "--quiet")
	run(t, repository, env, "git", "add", ".")
	run(t, repository, env, "git", "commit", "--quiet", "--message", "Publish")
	run(t, repository, env, "git", "tag", "v0.0.1")
	return env
}

// start runs a service in its directory, on a free port, and returns its URL.
func start(t *testing.T, backend, name string, env ...string) (address string, stop func()) {
	command := exec.Command(filepath.Join(backend, "bin", name))
	command.Dir, command.Env = filepath.Join(backend, name), append([]string{"HTTP_HOST=127.0.0.1", "HTTP_PORT=0"}, env...)
	output, err := command.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	command.Stderr = command.Stdout
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	stop = sync.OnceFunc(func() {
		_ = command.Process.Signal(syscall.SIGTERM) // Wait reports a process that has died
		rest, _ := io.ReadAll(output)
		if err := command.Wait(); err != nil {
			t.Errorf("%s: %v\n%s", name, err, rest)
		}
	})
	t.Cleanup(stop)
	var log string
	for lines := bufio.NewScanner(output); lines.Scan(); log += lines.Text() + "\n" {
		if _, address, ok := strings.Cut(lines.Text(), "listening on "); ok {
			return address, stop
		}
	}
	t.Fatalf("%s did not start:\n%s", name, log)
	return "", nil
}
