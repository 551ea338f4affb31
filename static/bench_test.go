//go:build unix

package static_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// A discardWriter drops the body, so that only the handler is measured.
type discardWriter struct {
	header  http.Header
	written int
}

func (w *discardWriter) Header() http.Header { return w.header }
func (w *discardWriter) WriteHeader(int)     {}
func (w *discardWriter) Write(p []byte) (int, error) {
	w.written += len(p)
	return io.Discard.Write(p)
}

func BenchmarkGetA16KBFile(b *testing.B) {
	const size = 16 << 10
	path := b.TempDir()
	write(b, filepath.Join(path, "assets/app.js"), strings.Repeat("a", size), time.Now())
	time.Sleep(2100 * time.Millisecond) // a file that has just changed is read again at each check
	dir, w, r := openDir(b, path), &discardWriter{header: http.Header{}}, httptest.NewRequest(http.MethodGet, "/assets/app.js", nil)
	b.ReportAllocs()
	for b.Loop() {
		clear(w.header)
		w.written = 0
		if err := dir.Serve(w, r); err != nil || w.written != size {
			b.Fatalf("wrote %d bytes: %v", w.written, err)
		}
	}
}
