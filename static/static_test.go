//go:build unix

package static_test

import (
	"embed"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/zero/zero/internal/httperror"
	"github.com/zero/zero/static"
)

const notFound = `{"error":"not found"}`

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// site returns a directory in which each file holds its own name.
func site(t *testing.T) string {
	tree := fstest.MapFS{}
	for _, name := range []string{
		"../outside.txt", "index.html", "digits.txt", "é ?.txt", "a:b/index.html", "docs/index.html", "bare/a.txt",
		"odd/index.html/a.txt", ".env", ".git/config", "docs/.hidden", "main.go", "docs/MAIN.GO", "..data/mounted.txt",
	} {
		tree[filepath.Join("public", name)] = &fstest.MapFile{Data: []byte(name)}
	}
	parent := t.TempDir()
	dir := filepath.Join(parent, "public")
	must(t, os.CopyFS(parent, tree), syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o600))
	for name, target := range map[string]string{
		"out.txt": "../outside.txt", "absolute.txt": filepath.Join(parent, "outside.txt"), "up": "..", "loop": "loop",
		"hop.txt": "up/outside.txt", "docs/here": "..", "sly.txt": "docs/here/../outside.txt", "pipe": "fifo",
		"docs/in.txt": "../digits.txt", "manual": "docs", "mounted.txt": "..data/mounted.txt",
	} {
		must(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	return dir
}

func openDir(t testing.TB, path string) *static.Dir {
	dir, err := static.Open(path)
	must(t, err)
	t.Cleanup(func() { must(t, dir.Close()) })
	return dir
}

func fileHandler(t *testing.T, fsys fs.FS) http.HandlerFunc {
	return handler(t, func(w http.ResponseWriter, r *http.Request) error {
		return static.ServeFile(w, r, fsys, strings.TrimPrefix(r.URL.Path, "/"))
	})
}

func dirHandler(t *testing.T, path string) http.HandlerFunc {
	return handler(t, openDir(t, path).Serve)
}

func handler(t *testing.T, serve func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := serve(w, r)
		if err == nil {
			return
		}
		if !errors.Is(err, fs.ErrNotExist) || len(w.Header()) != 0 {
			t.Errorf("%s: %v, with headers %v", r.URL, err, w.Header())
		}
		httperror.Write(w, r, http.StatusNotFound, "")
	}
}

type client struct {
	*testing.T
	server *httptest.Server
}

func serve(t *testing.T, handler http.Handler) client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return client{t, server}
}

// do takes headers as name, value, name, value.
func (c client) do(method, path string, headers ...string) (*http.Response, string) {
	c.Helper()
	request, err := http.NewRequest(method, c.server.URL+path, nil)
	must(c.T, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	response, err := c.server.Client().Do(request)
	must(c.T, err)
	body, err := io.ReadAll(response.Body)
	must(c.T, err, response.Body.Close())
	return response, string(body)
}

func (c client) want(method, path string, status int, body string, headers ...string) *http.Response {
	c.Helper()
	response, got := c.do(method, path, headers...)
	if response.StatusCode != status || got != body {
		c.Errorf("%s %s %q: got %d %.80q, want %d %.80q", method, path, headers, response.StatusCode, got, status, body)
	}
	return response
}

// eachWay runs test against every way of serving one directory.
func eachWay(t *testing.T, test func(c client)) {
	dir := site(t)
	root, err := os.OpenRoot(dir)
	must(t, err)
	defer root.Close()
	t.Run("Dir", func(t *testing.T) { test(serve(t, dirHandler(t, dir))) })
	t.Run("DirFS", func(t *testing.T) { test(serve(t, fileHandler(t, os.DirFS(dir)))) })
	t.Run("RootFS", func(t *testing.T) { test(serve(t, fileHandler(t, root.FS()))) })
}

func TestFilesIndexesAndLinksWithinAreServed(t *testing.T) {
	eachWay(t, func(c client) {
		for path, name := range map[string]string{
			"/": "index.html", "/index.html": "index.html", "/docs/": "docs/index.html", "/docs": "docs/index.html",
			"/a:b": "a:b/index.html", "/%C3%A9%20%3F.txt": "é ?.txt", "/docs/in.txt": "digits.txt",
			"/manual/": "docs/index.html", "/mounted.txt": "..data/mounted.txt",
		} {
			c.want("GET", path, 200, name)
		}
	})
}

func TestEverythingElseIsNotFound(t *testing.T) {
	eachWay(t, func(c client) {
		for _, path := range []string{
			"/missing", "/../outside.txt", "/%2e%2e/outside.txt", "/docs/..%2f..%2foutside.txt", "/docs/../digits.txt", "/..%5coutside.txt",
			"/out.txt", "/absolute.txt", "/up/outside.txt", "/hop.txt", "/sly.txt", "/loop", "/fifo", "/pipe", "/fifo/a",
			"/.env", "/.git/config", "/docs/.hidden", "/.", "/main.go", "/docs/MAIN.GO", "/main.go/",
			"/bare", "/bare/", "/odd/", "/digits.txt/", "/digits.txt/a", "///docs", "/a%00", "/%ff", "/" + strings.Repeat("n", 5000),
			"/.well-known/swagger", "/.well-known/swagger/start.js", "/.well-known/openapi.json",
		} {
			c.want("GET", path, 404, notFound)
		}
	})
}

func TestRangesAndConditions(t *testing.T) {
	eachWay(t, func(c client) {
		const path = "/digits.txt"
		head := c.want("HEAD", path, 200, "")
		if head.ContentLength != 10 || head.Header.Get("Content-Type") != "text/plain; charset=utf-8" {
			c.Errorf("headers %v", head.Header)
		}
		c.want("GET", path, 206, "git", "Range", "bytes=2-4")
		c.want("GET", path, 304, "", "If-None-Match", head.Header.Get("Etag"))
		c.want("GET", path, 304, "", "If-Modified-Since", head.Header.Get("Last-Modified"))
		c.want("GET", path, 412, `{"error":"precondition failed"}`, "If-Match", `"other"`)
		past := c.want("GET", path, 416, `{"error":"requested range not satisfiable"}`, "Range", "bytes=99-")
		if past.Header.Get("Content-Range") != "bytes */10" || past.Header.Get("Content-Type") != "application/json" {
			c.Errorf("headers %v", past.Header)
		}
	})
}

func TestDirAnswersOnlyGetAndHead(t *testing.T) {
	serve(t, dirHandler(t, site(t))).want("POST", "/digits.txt", 404, notFound)
}

func TestADirectoryGainsItsSlashBehindAPrefix(t *testing.T) {
	c := serve(t, http.StripPrefix("/app", dirHandler(t, site(t))))
	if got := c.want("GET", "/app/docs?v=1", 200, "docs/index.html").Request.URL.RequestURI(); got != "/app/docs/?v=1" {
		t.Errorf("ended at %s", got)
	}
}

func TestOpenReportsAMissingDirectory(t *testing.T) {
	if _, err := static.Open("nowhere"); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "nowhere") {
		t.Errorf("got %v", err)
	}
}

func TestThisPackageIsNeverServed(t *testing.T) {
	c := serve(t, dirHandler(t, "."))
	must(t, fs.WalkDir(os.DirFS("."), ".", func(name string, _ fs.DirEntry, err error) error {
		c.want("GET", "/"+name, 404, notFound)
		return err
	}))
}

//go:embed .testdata
var embedded embed.FS

func TestEmbeddedFilesAreServed(t *testing.T) {
	fsys, err := fs.Sub(embedded, ".testdata")
	must(t, err)
	c := serve(t, fileHandler(t, fsys))
	c.want("GET", "/", 206, "<p>", "Range", "bytes=0-2")
	c.want("GET", "/missing", 404, notFound)
}

// A connection is a ResponseWriter that takes files whole, as net/http's does.
type connection struct {
	http.ResponseWriter
	take func(io.Reader) (int64, error)
}

func (c connection) ReadFrom(r io.Reader) (int64, error) { return c.take(r) }

func TestTheConnectionGetsTheFileItselfForSendfile(t *testing.T) {
	var source io.Reader
	w := connection{httptest.NewRecorder(), func(r io.Reader) (int64, error) {
		source = r.(*io.LimitedReader).R
		return io.Copy(io.Discard, r)
	}}
	dir := site(t)
	must(t, os.Truncate(filepath.Join(dir, "digits.txt"), 1<<20)) // too large to keep in memory
	dirHandler(t, dir).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/digits.txt", nil))
	if _, ok := source.(*os.File); !ok {
		t.Errorf("got a %T", source)
	}
}

func TestServeFileReportsAFileThatShrank(t *testing.T) {
	dir := site(t)
	w := connection{httptest.NewRecorder(), func(r io.Reader) (int64, error) {
		must(t, os.Truncate(filepath.Join(dir, "digits.txt"), 3))
		return io.Copy(io.Discard, r)
	}}
	err := static.ServeFile(w, httptest.NewRequest(http.MethodGet, "/", nil), os.DirFS(dir), "digits.txt")
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}

type exhaustedFS struct{}

func (exhaustedFS) Open(string) (fs.File, error) { return nil, syscall.EMFILE }

func TestAFailingSystemIsNotAMissingFile(t *testing.T) {
	err := static.ServeFile(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil), exhaustedFS{}, "a")
	if !errors.Is(err, syscall.EMFILE) || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestSwaggerUIComesWholeFromTheApp(t *testing.T) {
	dir := site(t)
	const description = `{"openapi":"3.1.0"}`
	must(t, os.WriteFile(filepath.Join(dir, "openapi.json"), []byte(description), 0o600))
	c := serve(t, dirHandler(t, dir))
	c.want("GET", "/.well-known/openapi.json", 200, description)
	c.want("GET", "/.well-known/swagger/other.js", 404, notFound)

	_, page := c.do("GET", "/.well-known/swagger")
	c.want("GET", "/.well-known/swagger/", 200, page)
	links := regexp.MustCompile(`(?:src|href)="([^"]*)"`).FindAllStringSubmatch(page, -1)
	if len(links) != 4 {
		t.Fatalf("page %s", page)
	}
	for _, link := range links {
		path := "/.well-known/" + link[1]
		plain, content := c.do("GET", path, "Accept-Encoding", "gzip;q=0")
		if content == "" || plain.Header.Get("Content-Encoding") != "" {
			t.Errorf("%s: %d bytes, %v", path, len(content), plain.Header)
		}
		c.want("GET", path, 304, "", "Accept-Encoding", "identity", "If-None-Match", plain.Header.Get("Etag"))
		if packed := c.want("GET", path, 200, content); packed.Uncompressed != strings.Contains(path, "swagger-ui") {
			t.Errorf("%s: gzipped is %v", path, packed.Uncompressed)
		}
	}
}

func TestHasFindsOnlyWhatIsServed(t *testing.T) {
	dir := openDir(t, site(t))
	if !dir.Has("index.html") || dir.Has("missing.html") || dir.Has(".env") {
		t.Error("Has disagrees with Serve")
	}
}

func TestAPlainResponseFromMemoryHasTheHeadersOfServeContent(t *testing.T) {
	dir := site(t)
	must(t, os.WriteFile(filepath.Join(dir, "untyped"), []byte("<html>"), 0o600))
	fromMemory, fromDisk := serve(t, dirHandler(t, dir)), serve(t, fileHandler(t, os.DirFS(dir)))
	for _, path := range []string{"/", "/digits.txt", "/untyped"} {
		want, body := fromDisk.do("GET", path)
		got := fromMemory.want("GET", path, 200, body)
		got.Header.Del("Date")
		want.Header.Del("Date")
		if !reflect.DeepEqual(got.Header, want.Header) {
			t.Errorf("%s: got %v, want %v", path, got.Header, want.Header)
		}
	}
}
