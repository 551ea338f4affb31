package middleware

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-chi/cors"
	"golang.org/x/net/http/httpguts"

	"github.com/zero/zero/internal/correlation"
	"github.com/zero/zero/internal/header"
)

const (
	preflightMaxAgeSeconds = 600
	preflightHeaders       = "Access-Control-Request-Headers"
)

// CORSConfig says which other sites' pages may call the server.
type CORSConfig struct {
	// Origins lists sites as browsers name them: "https://app.example.com".
	// "https://*.example.com" is every subdomain, and "*" is every site. Required.
	Origins []string
	// Methods lists those allowed beside GET, HEAD and POST, which browsers send
	// without asking. It defaults to PUT, PATCH and DELETE.
	Methods []string
	// Headers lists the request headers that pages may send, or "*". It defaults
	// to those for content type, authentication, conditions, ranges, idempotency
	// and tracing.
	Headers []string
	// ExposedHeaders lists the response headers that pages may read beside
	// Location, ETag, Retry-After, WWW-Authenticate, Content-Disposition,
	// Content-Range and X-Correlation-ID.
	ExposedHeaders []string
	// AllowCredentials lets pages send cookies. It cannot go with the origin "*".
	AllowCredentials bool
}

// Allows reports whether origin, a request's Origin header, is among c.Origins.
// It suits the origin check of a WebSocket handshake behind CORS.
func (c CORSConfig) Allows(origin string) bool {
	return slices.Contains(c.Origins, wildcard) || c.lists(origin)
}

// lists is Allows without the origin "*".
func (c CORSConfig) lists(origin string) bool {
	origin = strings.ToLower(origin)
	return slices.ContainsFunc(c.Origins, func(allowed string) bool {
		scheme, domain, wild := strings.Cut(strings.ToLower(allowed), "*")
		if !wild {
			return origin == scheme
		}
		return allowed != wildcard && strings.HasPrefix(origin, scheme) && strings.HasSuffix(origin, domain)
	})
}

// CORS answers preflights itself, and marks other responses as readable by the
// allowed origins. It goes before authentication, since a preflight carries no
// credential.
//
// An origin that only "*" allows gets no credentials: CORS removes the cookies
// and HTTP authentication that a browser adds to its WebSocket handshake.
func CORS(config CORSConfig) (Func, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	config.Origins = slices.Clone(config.Origins)
	anyOrigin := slices.Contains(config.Origins, wildcard)
	addHeaders := cors.Handler(config.options())
	return func(next http.Handler) http.Handler {
		next = addHeaders(next)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if lines := r.Header[preflightHeaders]; len(lines) > 1 { // the library reads only the first
				r = r.Clone(r.Context())
				r.Header.Set(preflightHeaders, strings.Join(lines, ","))
			}
			if anyOrigin && isCrossOriginWebSocket(r) && !config.lists(r.Header.Get("Origin")) {
				r = withoutBrowserCredentials(r)
			}
			next.ServeHTTP(w, r)
		})
	}, nil
}

func (c CORSConfig) options() cors.Options {
	if len(c.Methods) == 0 {
		c.Methods = []string{http.MethodPut, http.MethodPatch, http.MethodDelete}
	}
	if len(c.Headers) == 0 {
		c.Headers = []string{
			"Accept", "Content-Type", "Authorization", apiKeyHeader, "Idempotency-Key", "Last-Event-ID",
			"If-Match", "If-None-Match", "If-Modified-Since", "If-Unmodified-Since", "If-Range", "Range", "Cache-Control",
			correlation.Header, "Traceparent", "Tracestate", "Baggage",
		}
	}
	return cors.Options{
		AllowedOrigins: c.Origins,
		// The Fetch standard safelists these three.
		AllowedMethods: append([]string{http.MethodGet, http.MethodHead, http.MethodPost}, c.Methods...),
		AllowedHeaders: slices.Clone(c.Headers),
		ExposedHeaders: append([]string{
			correlation.Header, "Retry-After", "Location", "ETag", "WWW-Authenticate", "Content-Disposition", "Content-Range",
		}, c.ExposedHeaders...),
		AllowCredentials: c.AllowCredentials,
		MaxAge:           preflightMaxAgeSeconds,
	}
}

func isCrossOriginWebSocket(r *http.Request) bool {
	for protocol := range header.Items(r.Header, "Upgrade") {
		if strings.EqualFold(protocol, "websocket") {
			origin := r.Header.Get("Origin")
			_, host, _ := strings.Cut(origin, "://")
			return origin != "" && !strings.EqualFold(host, r.Host)
		}
	}
	return false
}

// withoutBrowserCredentials keeps a bearer token, which no browser adds by itself.
func withoutBrowserCredentials(r *http.Request) *http.Request {
	_, isBearer := bearerToken(r)
	r = r.Clone(r.Context())
	r.Header.Del("Cookie")
	if !isBearer {
		r.Header.Del("Authorization")
	}
	return r
}

func (c CORSConfig) check() error {
	if len(c.Origins) == 0 {
		return invalid("Origins", "must hold at least one origin")
	}
	for i, origin := range c.Origins {
		if origin == wildcard && c.AllowCredentials {
			return invalid("Origins", "cannot be * while credentials are allowed: any site could act as its visitor")
		}
		if origin != wildcard && !isOrigin(strings.ToLower(origin)) {
			return invalid("Origins", "must be like https://app.example.com or https://*.example.com, with no path, final slash or default port, and item %d is not", i+1)
		}
	}
	notToken := func(text string) bool { return !httpguts.ValidHeaderFieldName(text) }
	if slices.ContainsFunc(c.Methods, notToken) || slices.Contains(c.Methods, wildcard) {
		return invalid("Methods", "must list HTTP methods by name")
	}
	if slices.ContainsFunc(c.Headers, notToken) {
		return invalid("Headers", "must list header names")
	}
	if slices.ContainsFunc(c.ExposedHeaders, notToken) {
		return invalid("ExposedHeaders", "must list header names")
	}
	if c.AllowCredentials && slices.Contains(c.ExposedHeaders, wildcard) {
		return invalid("ExposedHeaders", "cannot be * while credentials are allowed: browsers then take it for a header's name")
	}
	return nil
}

func isOrigin(origin string) bool {
	u, err := url.Parse(origin)
	if err != nil || u.Hostname() == "" || origin != u.Scheme+"://"+u.Host ||
		u.Scheme == "https" && u.Port() == "443" || u.Scheme == "http" && u.Port() == "80" {
		return false
	}
	// "*example.com" and "*.com" would match other people's sites.
	domain, wild := strings.CutPrefix(u.Hostname(), "*.")
	return !strings.Contains(domain, "*") && (!wild || strings.Contains(domain, ".") || domain == "localhost")
}
