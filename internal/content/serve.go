// Package content answers requests with a file's content, from memory or from
// a reader, honouring ranges and conditions.
package content

import (
	"cmp"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/zero/zero/internal/httperror"
)

// Validators tell one version of some content from another.
type Validators struct {
	ETag     string    // with its quotes; may be empty
	Modified time.Time // may be zero
	// Backdated means that Modified is not when the content last changed, so
	// another version may have the same date.
	Backdated bool
}

// Serve answers with body, whose type follows from name. It keeps the headers
// that w already has, and returns an error if the response was cut short.
func Serve(w http.ResponseWriter, r *http.Request, name string, v Validators, body io.ReadSeeker) error {
	addMissing(w.Header(), v.header())
	return serveContent(w, r, name, v, body)
}

func serveContent(w http.ResponseWriter, r *http.Request, name string, v Validators, body io.ReadSeeker) error {
	writer := &contentWriter{ResponseWriter: w, request: r}
	http.ServeContent(writer, v.withSafeConditions(r), name, v.Modified, body)
	return writer.err
}

// A field is one header, with its name in canonical form. Responses share its
// value, which has no spare capacity for Header.Add to write to.
type field struct {
	name  string
	value []string
}

func (v Validators) header() []field {
	fields := []field{
		{"Cache-Control", []string{"no-cache"}}, // left to guess, a browser keeps showing an old file after a release
		{"X-Content-Type-Options", []string{"nosniff"}},
	}
	if v.ETag != "" {
		fields = append(fields, field{"Etag", []string{v.ETag}})
	}
	return fields
}

func addMissing(header http.Header, fields []field) {
	for _, f := range fields {
		if _, set := header[f.name]; !set {
			header[f.name] = f.value
		}
	}
}

func (v Validators) lastModified() string { return v.Modified.UTC().Format(http.TimeFormat) }

// withSafeConditions returns r as http.ServeContent must see it. That reads only
// the first line of a list, and takes any later date to mean "not modified",
// which is wrong after a rollback.
func (v Validators) withSafeConditions(r *http.Request) *http.Request {
	if !isConditional(r) {
		return r
	}
	header := maps.Clone(r.Header)
	for _, name := range [...]string{"If-Match", "If-None-Match"} {
		if lines := header[name]; len(lines) > 1 {
			header.Set(name, strings.Join(lines, ","))
		}
	}
	if date, err := http.ParseTime(header.Get("If-Modified-Since")); err == nil && (v.Backdated || date.Unix() != v.Modified.Unix()) {
		header.Del("If-Modified-Since")
	}
	if _, err := http.ParseTime(header.Get("If-Range")); err == nil && v.Backdated {
		header.Del("Range")
	}
	safe := *r
	safe.Header = header
	return &safe
}

func isConditional(r *http.Request) bool {
	h := r.Header
	return h["If-None-Match"] != nil || h["If-Modified-Since"] != nil || h["If-Match"] != nil || h["If-Unmodified-Since"] != nil || h["If-Range"] != nil
}

// A contentWriter gives the errors of http.ServeContent the shape of all
// others, and keeps the copying error that it drops.
type contentWriter struct {
	http.ResponseWriter
	request    *http.Request
	wroteError bool
	err        error
}

func (w *contentWriter) WriteHeader(status int) {
	if status < http.StatusBadRequest {
		w.ResponseWriter.WriteHeader(status)
		return
	}
	w.wroteError = true
	httperror.Write(w.ResponseWriter, w.request, status, "")
}

func (w *contentWriter) Write(p []byte) (int, error) {
	if w.wroteError {
		return len(p), nil
	}
	return w.ResponseWriter.Write(p)
}

// ReadFrom hands the file itself to the connection, which can then use sendfile.
func (w *contentWriter) ReadFrom(body io.Reader) (int64, error) {
	n, err := io.Copy(w.ResponseWriter, body)
	if limited, ok := body.(*io.LimitedReader); ok && limited.N > 0 {
		err = cmp.Or(err, io.ErrUnexpectedEOF) // the file shrank
	}
	w.err = err
	return n, err
}

// Redirect answers 302 with a relative target, which holds behind a proxy that
// adds a prefix and can never name another host.
func Redirect(w http.ResponseWriter, r *http.Request, target string) {
	w.Header().Set("Location", (&url.URL{Path: target, RawQuery: r.URL.RawQuery}).String())
	w.WriteHeader(http.StatusFound)
}
