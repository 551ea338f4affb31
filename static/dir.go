// Package static serves files, and Swagger UI for an openapi.json among them.
//
// Only regular files are served. A name that leads out of the directory, by ".."
// or by a symbolic link, is treated as missing. So is a Go source file, and a
// name with a segment that starts with a dot, other than a leading .well-known.
// A directory stands for its index.html, and is never listed.
package static

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/zero/zero/internal/apidocs"
	"github.com/zero/zero/internal/content"
)

// A Dir serves the files in a directory, to GET and HEAD. It is safe for
// concurrent use.
//
// Small files are kept in memory, and compared with the disk at each request. A
// file that gets over 1,000 requests a second may be up to 250 ms out of date.
//
// While the directory holds an openapi.json, that is also served at
// /.well-known/openapi.json, with Swagger UI at /.well-known/swagger.
type Dir struct {
	path  string // not an open directory, since a deploy may put another in its place
	files cache[string, *cachedFile]
}

// Open returns a Dir for the directory dir. The caller closes it. If dir does
// not exist, the error matches [fs.ErrNotExist].
func Open(dir string) (*Dir, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("static: %w", err)
	}
	defer root.Close()
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, fmt.Errorf("static: %w", err)
	}
	return &Dir{path: dir, files: cache[string, *cachedFile]{capacity: fileCacheBytes}}, nil
}

// Close frees the files kept in memory. Responses that have begun are not cut short.
func (d *Dir) Close() error {
	d.files.clear()
	return nil
}

// Has reports whether the file name, such as "index.html", can be served now.
func (d *Dir) Has(name string) bool {
	f, err := find(d.open, name)
	if err != nil {
		return false
	}
	f.Close()
	return true
}

// Serve answers with the file that the request's path names. Its errors are
// those of [ServeFile].
func (d *Dir) Serve(w http.ResponseWriter, r *http.Request) error {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return fs.ErrNotExist
	}
	name := r.URL.Path
	if apidocs.IsPath(name) && d.Has(apidocs.SpecFile) {
		if name != apidocs.SpecPath {
			return apidocs.ServeUI(w, r)
		}
		name = apidocs.SpecFile
	}
	return d.serve(w, r, name)
}

func (d *Dir) serve(w http.ResponseWriter, r *http.Request, name string) error {
	cached, isCached := d.files.get(name)
	if isCached && (cached.load.skipsCheck() || cached.isCurrent()) {
		return cached.Serve(w, r)
	}
	f, err := find(d.open, name)
	if isCached && (err != nil || f.name != cached.name || f.info.Size() > maxCachedFileBytes) {
		d.files.remove(name)
	}
	if err != nil {
		return err
	}
	defer f.Close()
	// Without the slash, the page's relative links would miss its directory.
	if f.isIndex && name == r.URL.Path && name != "" && !strings.HasSuffix(name, "/") {
		content.Redirect(w, r, "./"+path.Base(name)+"/")
		return nil
	}
	if f.info.Size() > maxCachedFileBytes {
		return f.serve(w, r)
	}
	if cached, err = d.readAndCache(name, f, cached); err != nil {
		return err
	}
	return cached.Serve(w, r)
}

func (d *Dir) open(name string) (fs.File, error) {
	root, err := os.OpenRoot(d.path)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	// Without O_NONBLOCK, opening a FIFO waits for a writer.
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err == nil {
		return f, nil
	}
	if _, fromSystem := errors.AsType[syscall.Errno](err); !fromSystem {
		return nil, fs.ErrNotExist // os.Root has no sentinel for a name that escapes
	}
	return nil, err
}
