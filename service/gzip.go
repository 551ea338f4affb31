package service

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// An inflater's tables take 40 KB, too much to allocate for every response.
type inflater struct {
	compressed bufio.Reader
	gzip.Reader
}

var inflaters = sync.Pool{New: func() any { return new(inflater) }}

// gunzip makes response look as if it had not been compressed.
func gunzip(resp *http.Response) {
	encoding := resp.Header["Content-Encoding"]
	if len(encoding) != 1 || resp.Body == http.NoBody || !strings.EqualFold(encoding[0], "gzip") && !strings.EqualFold(encoding[0], "x-gzip") {
		return
	}
	delete(resp.Header, "Content-Encoding")
	delete(resp.Header, "Content-Length")
	resp.ContentLength, resp.Uncompressed = -1, true
	resp.Body = &gzipBody{ReadCloser: resp.Body}
}

// A gzipBody holds an inflater from its first Read until the one that ends it.
// Close may run beside a Read, so an abandoned inflater is left to the collector.
type gzipBody struct {
	io.ReadCloser
	inflater *inflater
	err      error
}

func (b *gzipBody) Read(p []byte) (n int, err error) {
	if b.err != nil {
		return 0, b.err
	}
	if b.inflater == nil {
		b.inflater = inflaters.Get().(*inflater)
		b.inflater.compressed.Reset(b.ReadCloser)
		b.err = b.inflater.Reset(&b.inflater.compressed)
	}
	if b.err == nil {
		n, b.err = b.inflater.Read(p)
	}
	if b.err != nil {
		b.inflater.compressed.Reset(nil)
		inflaters.Put(b.inflater)
		b.inflater = nil
	}
	return n, b.err
}
