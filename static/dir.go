// Package static serves files, and Swagger UI for an openapi.json among them.
//
// Only regular files are served. A name that climbs out of the folder, by ".."
// or by a symbolic link, is treated as missing; so is a name with a part that
// starts with a dot, and a Go source file. A folder stands for its index.html,
// and is never listed.
package static

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"syscall"
)

// A Dir serves the files in a folder, to GET and HEAD.
//
// While the folder holds an openapi.json, that is also served at
// /.well-known/openapi.json, with Swagger UI at /.well-known/swagger.
type Dir struct {
	root *os.Root
}

// Open returns a Dir for the folder dir. The caller closes it. If dir does not
// exist, the error matches [fs.ErrNotExist].
func Open(dir string) (*Dir, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("static: %w", err)
	}
	return &Dir{root: root}, nil
}

// Close releases the folder. Replies that have begun are not cut short.
func (d *Dir) Close() error { return d.root.Close() }

// Serve answers with the file that the request's path names. Its errors are
// those of [ServeFile].
func (d *Dir) Serve(w http.ResponseWriter, r *http.Request) error {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return fs.ErrNotExist
	}
	name := r.URL.Path
	if name == openAPIPath {
		name = openAPIFile
	} else if page, ok := strings.CutPrefix(name, swaggerPath); ok {
		return d.serveSwagger(w, r, page)
	}
	f, err := find(d.open, name)
	if err != nil {
		return err
	}
	defer f.Close()
	if f.isIndex && name != "" && !strings.HasSuffix(name, "/") {
		// Without the slash, the page's relative links would miss its folder.
		redirect(w, r, "./"+path.Base(name)+"/")
		return nil
	}
	return f.send(w, r)
}

func (d *Dir) open(name string) (fs.File, error) {
	// Without O_NONBLOCK, opening a FIFO waits for a writer.
	f, err := d.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err == nil {
		return f, nil
	}
	if _, fromSystem := errors.AsType[syscall.Errno](err); !fromSystem {
		return nil, fs.ErrNotExist // os.Root has no sentinel for a name that escapes
	}
	return nil, err
}

// redirect keeps its target relative, so that it holds behind a proxy that
// adds a prefix and can never name another host.
func redirect(w http.ResponseWriter, r *http.Request, target string) {
	w.Header().Set("Location", (&url.URL{Path: target, RawQuery: r.URL.RawQuery}).String())
	w.WriteHeader(http.StatusFound)
}
