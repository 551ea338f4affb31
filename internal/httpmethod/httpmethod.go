// Package httpmethod tells real HTTP methods from invented ones, which must
// not become the names of series or spans.
package httpmethod

import "net/http"

// Known reports whether HTTP defines method.
func Known(method string) bool {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch,
		http.MethodDelete, http.MethodOptions, http.MethodConnect, http.MethodTrace:
		return true
	}
	return false
}
