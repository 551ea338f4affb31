package server

import "net/http"

// A responseHeader makes its map only when a handler asks for it. Most
// responses have just two default headers, a correlation ID and a Content-Type.
type responseHeader struct {
	fields   http.Header
	defaults [2]headerField // count only while fields is nil
	count    int
}

type headerField struct {
	name   string
	values []string
}

func (h *responseHeader) asMap() http.Header {
	if h.fields == nil {
		h.fields = http.Header{}
		for _, field := range h.defaults[:h.count] {
			h.fields[field.name] = field.values
		}
	}
	return h.fields
}

func (h *responseHeader) setDefault(name string, values []string) {
	if h.fields != nil || h.count == len(h.defaults) {
		if fields := h.asMap(); fields[name] == nil {
			fields[name] = values
		}
		return
	}
	for _, field := range h.defaults[:h.count] {
		if field.name == name {
			return
		}
	}
	h.defaults[h.count] = headerField{name, values}
	h.count++
}

func (h *responseHeader) all(yield func(name string, values []string) bool) {
	if h.fields == nil {
		for _, field := range h.defaults[:h.count] {
			if !yield(field.name, field.values) {
				return
			}
		}
		return
	}
	for name, values := range h.fields {
		if !yield(name, values) {
			return
		}
	}
}
