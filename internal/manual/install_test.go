//go:build slow

package manual

import (
	"bufio"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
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
	shop, _ := start(t, backend, "shop", "SERVICE_STOCK_URL="+stock, "SERVICE_PAYMENTS_URL="+payments)
	order := func(item string) string {
		response, err := http.PostForm(shop+"/orders", url.Values{"item": {item}})
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return response.Status[:3] + " " + string(body)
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
