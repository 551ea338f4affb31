package filestore

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"mime"
	"net/http"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/zero/zero/filestore/internal/driver"
	"github.com/zero/zero/internal/content"
)

// serveAttempts bounds how often a response starts over because its file was replaced.
const serveAttempts = 3

// ServeFile is what static.ServeFile, and so zero.Context.File, calls.
func (f storeFS) ServeFile(w http.ResponseWriter, r *http.Request, name string) error {
	// As for a static file, the handler's deadline does not cut a download that has
	// started. Only r's context, which ends when the client leaves, does.
	ctx, cancel := context.WithCancel(context.WithoutCancel(f.ctx))
	defer cancel()
	defer context.AfterFunc(r.Context(), cancel)()
	liftDeadline := context.AfterFunc(f.ctx, cancel)
	defer liftDeadline()

	err := f.store.serveLatest(ctx, prefetchWriter{ResponseWriter: w, onStart: liftDeadline}, r, f.prefix+name)
	if errors.Is(err, context.Canceled) && r.Context().Err() == nil {
		return wrap("open", cmp.Or(f.ctx.Err(), err))
	}
	return err
}

func (s *Store) serveLatest(ctx context.Context, w prefetchWriter, r *http.Request, name string) (err error) {
	original := w.Header().Clone()
	for range serveAttempts {
		writer := w
		err = s.serve(ctx, &writer, r, name)
		if writer.prefetchErr == nil {
			return err
		}
		clear(w.Header())
		maps.Copy(w.Header(), original)
		err = wrap("read", writer.prefetchErr)
		if !errors.Is(err, ErrChanged) {
			break
		}
	}
	return err
}

func (s *Store) serve(ctx context.Context, w *prefetchWriter, r *http.Request, name string) error {
	sendsBody := r.Method != http.MethodHead
	sendsAll := sendsBody && r.Header["Range"] == nil && r.Header["If-None-Match"] == nil
	file, err := s.open(ctx, name, sendsAll)
	if err != nil {
		return err
	}
	defer file.Close()

	var body io.ReadSeeker = file
	if local, ok := file.body.(*os.File); ok {
		body = local // for sendfile
	}
	if sendsBody {
		w.file, _ = file.body.(driver.Prefetcher)
	}
	setUntrustedHeaders(w.Header(), name)
	// Two puts within a second have the same date, so only the ETag tells versions apart.
	validators := content.Validators{ETag: `"` + file.info.ETag + `"`, Modified: file.info.ModTime, Backdated: true}
	return withoutPath(content.Serve(w, r, name, validators, body))
}

// A prefetchWriter requests just the content that a response needs, before its
// header goes out, so that a failure can still have a status.
type prefetchWriter struct {
	http.ResponseWriter
	file        driver.Prefetcher // nil if there is nothing to request
	onStart     func() bool       // called as the header goes out
	prefetchErr error
}

func (w *prefetchWriter) WriteHeader(status int) {
	// For several ranges, another goroutine is already reading the file.
	isOnePiece := status == http.StatusOK || status == http.StatusPartialContent && w.Header()["Content-Range"] != nil
	if length, err := strconv.ParseInt(w.Header().Get("Content-Length"), 10, 64); err == nil && isOnePiece && w.file != nil {
		w.prefetchErr = w.file.Prefetch(length)
	}
	if w.prefetchErr == nil {
		w.onStart()
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *prefetchWriter) ReadFrom(body io.Reader) (int64, error) {
	if w.prefetchErr != nil {
		return 0, w.prefetchErr
	}
	if w.file != nil { // with no sendfile, ReadFrom would allocate a buffer for each chunk
		return io.Copy(struct{ io.Writer }{w.ResponseWriter}, body)
	}
	return io.Copy(w.ResponseWriter, body)
}

// inlineTypes are those that a browser shows without running anything.
var inlineTypes = map[string]string{
	".avif": "image/avif", ".gif": "image/gif", ".jpeg": "image/jpeg", ".jpg": "image/jpeg", ".png": "image/png", ".webp": "image/webp",
	".flac": "audio/flac", ".m4a": "audio/mp4", ".mp3": "audio/mpeg", ".ogg": "audio/ogg", ".wav": "audio/wav",
	".mov": "video/quicktime", ".mp4": "video/mp4", ".webm": "video/webm",
	".txt": "text/plain; charset=utf-8",
}

// attachmentTypes are safe to name on a download. Scripts and style sheets are
// absent, since a page could load them whatever their disposition.
var attachmentTypes = map[string]string{
	".csv": "text/csv", ".json": "application/json", ".pdf": "application/pdf", ".svg": "image/svg+xml", ".zip": "application/zip",
}

// setUntrustedHeaders keeps an upload from acting as a page or script of the app's origin.
func setUntrustedHeaders(header http.Header, name string) {
	extension := strings.ToLower(path.Ext(name))
	disposition := "attachment"
	if inlineTypes[extension] != "" {
		disposition = "inline"
	}
	for key, value := range map[string]string{
		"Content-Type":        cmp.Or(inlineTypes[extension], attachmentTypes[extension], "application/octet-stream"),
		"Content-Disposition": mime.FormatMediaType(disposition, map[string]string{"filename": path.Base(name)}),
		"Cache-Control":       "private, no-cache",
	} {
		if header.Get(key) == "" {
			header.Set(key, value)
		}
	}
	header.Add("Content-Security-Policy", "sandbox") // beside the app's own policy, which may allow scripts
}
