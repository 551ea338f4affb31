package static

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/zero/zero/internal/errorreply"
)

// send answers with f, and reports whether the reply was cut short.
func (f file) send(w http.ResponseWriter, r *http.Request) error {
	modified := f.info.ModTime()
	if modified.Unix() > 0 {
		// Last-Modified alone misses a second change within one second.
		setDefault(w, "Etag", fmt.Sprintf(`"%x-%x"`, modified.UnixNano(), f.info.Size()))
	}
	return sendContent(w, r, f.name, modified, f.ReadSeekCloser)
}

func sendContent(w http.ResponseWriter, r *http.Request, name string, modified time.Time, content io.ReadSeeker) error {
	// Left to guess, a browser keeps showing an old file after a release.
	setDefault(w, "Cache-Control", "no-cache")
	setDefault(w, "X-Content-Type-Options", "nosniff")
	reply := &contentWriter{ResponseWriter: w}
	http.ServeContent(reply, r, name, modified, content)
	return reply.err
}

func setDefault(w http.ResponseWriter, name, value string) {
	if w.Header().Get(name) == "" {
		w.Header().Set(name, value)
	}
}

// A contentWriter gives the errors of http.ServeContent the shape of all
// others, and keeps the copying error that it drops.
type contentWriter struct {
	http.ResponseWriter
	refused bool
	err     error
}

func (w *contentWriter) WriteHeader(status int) {
	if w.refused = status >= http.StatusBadRequest; w.refused {
		errorreply.Write(w.ResponseWriter, status, "")
		return
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *contentWriter) Write(p []byte) (int, error) {
	if w.refused {
		return len(p), nil
	}
	return w.ResponseWriter.Write(p)
}

// ReadFrom hands the file itself to the connection, which can then use sendfile.
func (w *contentWriter) ReadFrom(content io.Reader) (int64, error) {
	n, err := io.Copy(w.ResponseWriter, content)
	if limited, ok := content.(*io.LimitedReader); ok && limited.N > 0 {
		err = cmp.Or(err, io.ErrUnexpectedEOF) // the file shrank
	}
	w.err = err
	return n, err
}
