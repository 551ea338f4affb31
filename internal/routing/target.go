package routing

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-chi/chi/v5"
)

// A Target is the method and path that a request is routed by.
type Target struct {
	Method, Path string
	// Escaped means that Path still has %2F for a slash within a segment, and %25 for %.
	Escaped bool
}

// TargetOf decodes the path as far as routing allows. Left alone, chi would
// match a path that has any unusual escape without decoding the others.
func TargetOf(r *http.Request, state *chi.Context) Target {
	t := Target{Method: cmp.Or(state.RouteMethod, r.Method), Path: cmp.Or(state.RoutePath, r.URL.RawPath, r.URL.Path, "/")}
	// Middleware that sets RoutePath may have started from either form of the path.
	if r.URL.RawPath == "" || strings.HasPrefix(r.URL.Path, t.Path) {
		return t
	}
	segments := strings.Split(t.Path, "/")
	for i, segment := range segments {
		if decoded, err := url.PathUnescape(segment); err == nil {
			segment = decoded
		}
		segments[i] = strings.ReplaceAll(strings.ReplaceAll(segment, "%", "%25"), "/", "%2F")
	}
	t.Path, t.Escaped = strings.Join(segments, "/"), true
	return t
}
