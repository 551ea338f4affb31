package response

import "net/http"

// A lazyHeaderWriter, such as the server's fast path, makes its header's map on demand.
type lazyHeaderWriter interface {
	PeekHeader() http.Header
	SetDefaultHeader(name string, values []string)
}

// SetDefaultHeader sets a header, by its canonical name, unless that is set.
func SetDefaultHeader(w http.ResponseWriter, name string, values []string) {
	if l, ok := w.(locked); ok {
		w = l.w.next
	}
	if lazy, ok := w.(lazyHeaderWriter); ok {
		lazy.SetDefaultHeader(name, values)
	} else if header := w.Header(); header[name] == nil {
		header[name] = values
	}
}

// PeekHeader is Header, but may be nil if the response has only default headers.
func (w *Writer) PeekHeader() http.Header {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return nil
	}
	if lazy, ok := w.next.(lazyHeaderWriter); ok {
		return lazy.PeekHeader()
	}
	return w.next.Header()
}
