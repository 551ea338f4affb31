package filestoretest

import (
	"io/fs"
	"net/http"
	"slices"
	"strings"

	"github.com/zero/zero"
	"github.com/zero/zero/zerotest"
)

func testRanges(f *Fixture) {
	f.Put("a/file", "0123456789")
	for spec, want := range map[string]string{"0-0": "0", "2-4": "234", "7-": "789", "-2": "89", "0-": "0123456789", "8-99": "89"} {
		if got := f.WantStatus(http.StatusPartialContent, http.MethodGet, "a/file", zerotest.Header("Range", "bytes="+spec)).Body; got != want {
			f.Errorf("range %s gave %q, want %q", spec, got, want)
		}
	}
	several := f.WantStatus(http.StatusPartialContent, http.MethodGet, "a/file", zerotest.Header("Range", "bytes=6-7,1-2")).Body
	if !strings.Contains(several, "\r\n\r\n67\r\n") || !strings.Contains(several, "\r\n\r\n12\r\n") {
		f.Errorf("two ranges gave %q", several)
	}
	f.WantStatus(http.StatusRequestedRangeNotSatisfiable, http.MethodGet, "a/file", zerotest.Header("Range", "bytes=10-"))
	if head := f.WantStatus(http.StatusOK, http.MethodHead, "a/file"); head.Header.Get("Content-Length") != "10" {
		f.Errorf("HEAD gave %v", head.Header)
	}
	f.Put("empty", "")
	f.WantStatus(http.StatusOK, http.MethodGet, "empty")
}

func testConditions(f *Fixture) {
	f.Put("file", "old")
	old := f.WantStatus(http.StatusOK, http.MethodGet, "file").Header
	etag, date, tail := old.Get("Etag"), old.Get("Last-Modified"), zerotest.Header("Range", "bytes=1-")
	f.WantStatus(http.StatusNotModified, http.MethodGet, "file", zerotest.Header("If-None-Match", etag))
	f.WantStatus(http.StatusPartialContent, http.MethodGet, "file", tail, zerotest.Header("If-Range", etag))

	f.Put("file", "new") // of the same size, and most likely in the same second
	for _, opts := range [][]zerotest.CallOption{
		{zerotest.Header("If-None-Match", etag)}, {zerotest.Header("If-Modified-Since", date)},
		{tail, zerotest.Header("If-Range", etag)}, {tail, zerotest.Header("If-Range", date)},
	} {
		if got := f.WantStatus(http.StatusOK, http.MethodGet, "file", opts...).Body; got != "new" {
			f.Errorf("got %q", got)
		}
	}
}

func testUntrustedContent(f *Fixture) {
	const download = "application/octet-stream attachment"
	for name, want := range map[string]string{
		"a.html": download, "a.js": download, "a.css": download, "a.xml": download, "bare": download,
		"a.svg": "image/svg+xml attachment", "photo.PNG": "image/png inline",
	} {
		f.Put("up/"+name, "<!doctype html><script>alert(1)</script>")
		header := f.WantStatus(http.StatusOK, http.MethodGet, "up/"+name).Header
		if header.Get("Content-Type")+" "+header.Get("Content-Disposition") != want+"; filename="+name ||
			header.Get("Content-Security-Policy") != "sandbox" || header.Get("X-Content-Type-Options") != "nosniff" ||
			header.Get("Cache-Control") != "private, no-cache" {
			f.Errorf("%s has %v", name, header)
		}
	}

	second := New(f.T, f.Setup)
	second.App.Get("/page", func(ctx *zero.Context) error {
		ctx.Response().Header().Set("Content-Type", "text/html")
		ctx.Response().Header().Set("Content-Security-Policy", "default-src 'self'")
		uploads, err := fs.Sub(second.Store.FS(ctx), "up")
		if err != nil {
			return err
		}
		return ctx.File(uploads, "a.html")
	})
	second.App.Start()
	header := second.App.Call(http.MethodGet, "/page", nil).Header
	if header.Get("Content-Type") != "text/html" || !slices.Equal(header["Content-Security-Policy"], []string{"default-src 'self'", "sandbox"}) {
		f.Errorf("with the handler's own headers: %v", header)
	}
}
