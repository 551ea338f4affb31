//go:build unix

package static_test

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// buildpackTime is the modification time that buildpacks give every file.
var buildpackTime = time.Date(1980, 1, 1, 0, 0, 1, 0, time.UTC)

func write(t testing.TB, path, text string, modified time.Time) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600), os.Chtimes(path, modified, modified))
}

func TestASwappedLinkServesTheNewRelease(t *testing.T) {
	home := t.TempDir()
	current := filepath.Join(home, "current")
	deploy := func(release string) {
		must(t, os.Symlink(release, current+".new"), os.Rename(current+".new", current))
	}
	write(t, filepath.Join(home, "v1/app.js"), "v1", buildpackTime)
	write(t, filepath.Join(home, "v1/old.js"), "v1", buildpackTime)
	write(t, filepath.Join(home, "v2/app.js"), "v2", buildpackTime)
	deploy("v1")
	c := serve(t, dirHandler(t, current))
	c.want("GET", "/app.js", 200, "v1")
	c.want("GET", "/old.js", 200, "v1")
	deploy("v2")
	c.want("GET", "/app.js", 200, "v2")
	c.want("GET", "/old.js", 404, notFound)

	must(t, os.RemoveAll(filepath.Join(home, "v2")))
	c.want("GET", "/app.js", 404, notFound)
	write(t, filepath.Join(home, "v2/app.js"), "v3", buildpackTime)
	c.want("GET", "/app.js", 200, "v3")
}

func TestARebuiltFileWithTheSameSizeAndTimeIsSentAgain(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "app.js")
	for _, handler := range []http.Handler{dirHandler(t, dir), fileHandler(t, os.DirFS(dir))} {
		c := serve(t, handler)
		for _, modified := range []time.Time{buildpackTime, time.Date(2020, 5, 1, 0, 0, 0, 0, time.UTC)} {
			for _, size := range []int{10, 300 << 10} {
				old, rebuilt, date := strings.Repeat("a", size), strings.Repeat("b", size), modified.Format(http.TimeFormat)
				write(t, path, old, modified)
				etag := c.want("GET", "/app.js", 200, old).Header.Get("Etag")
				write(t, path, old, modified)
				c.want("GET", "/app.js", 304, "", "If-None-Match", etag) // as on another replica

				write(t, path, rebuilt, modified)
				c.want("GET", "/app.js", 200, rebuilt, "If-None-Match", etag)
				c.want("GET", "/app.js", 200, rebuilt, "If-Modified-Since", date)
				c.want("GET", "/app.js", 200, rebuilt, "If-Range", etag, "Range", "bytes=5-")
				c.want("GET", "/app.js", 200, rebuilt, "If-Range", date, "Range", "bytes=5-")
			}
		}
	}
}

func TestAFileTooLargeToHashGetsANewETagWhenReplaced(t *testing.T) {
	dir := t.TempDir()
	path, c := filepath.Join(dir, "film"), serve(t, dirHandler(t, dir))
	replace := func() string {
		write(t, path+".new", "", buildpackTime)
		must(t, os.Truncate(path+".new", 1<<30), os.Chtimes(path+".new", buildpackTime, buildpackTime), os.Rename(path+".new", path))
		return c.want("HEAD", "/film", 200, "").Header.Get("Etag")
	}
	if first, second := replace(), replace(); first == second {
		t.Errorf("both have the ETag %s", first)
	}
}

func TestARollbackToAnOlderFileIsSent(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "app.js"), []byte("old"), 0o600))
	newer := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
	serve(t, dirHandler(t, dir)).want("GET", "/app.js", 200, "old", "If-Modified-Since", newer)
}

func TestEmbeddedFilesHaveAnETag(t *testing.T) {
	fsys, err := fs.Sub(embedded, ".testdata")
	must(t, err)
	c := serve(t, fileHandler(t, fsys))
	c.want("GET", "/", 304, "", "If-None-Match", c.want("HEAD", "/", 200, "").Header.Get("Etag"))
}

func TestConditionsAreReadFromEveryLine(t *testing.T) {
	eachWay(t, func(c client) {
		etag := c.want("HEAD", "/digits.txt", 200, "").Header.Get("Etag")
		c.want("GET", "/digits.txt", 304, "", "If-None-Match", `"other"`, "If-None-Match", etag)
		c.want("GET", "/digits.txt", 200, "digits.txt", "If-Match", `"other"`, "If-Match", etag)
	})
}

func TestWellKnownIsTheOnlyDotDirectoryServed(t *testing.T) {
	dir := t.TempDir()
	statuses := map[string]int{
		".well-known/security.txt": 200, ".well-known/acme-challenge/token": 200, ".well-known/swagger.txt": 200, ".well-known/openapi.json": 200,
		".well-known/.secret": 404, ".well-known/main.go": 404, "docs/.well-known/a.txt": 404, ".well-known-old/a.txt": 404,
	}
	for name := range statuses {
		write(t, filepath.Join(dir, name), "text", buildpackTime)
	}
	for _, handler := range []http.Handler{dirHandler(t, dir), fileHandler(t, os.DirFS(dir))} {
		c := serve(t, handler)
		for name, status := range statuses {
			c.want("HEAD", "/"+name, status, "")
		}
		c.want("GET", "/.well-known/../.well-known-old/a.txt", 404, notFound)
	}
}

func TestAcceptEncodingIsReadFromEveryLine(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "openapi.json"), "{}", buildpackTime)
	response := serve(t, dirHandler(t, dir)).want("HEAD", "/.well-known/swagger/swagger-ui.css", 200, "", "Accept-Encoding", "br", "Accept-Encoding", "GZIP; q=0.5")
	if response.Header.Get("Content-Encoding") != "gzip" {
		t.Errorf("headers %v", response.Header)
	}
}
