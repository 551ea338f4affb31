package middleware

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-chi/cors"
	"golang.org/x/net/http/httpguts"

	"github.com/zero/zero/internal/correlation"
)

const preflightMaxAgeSeconds = 600

// CORSConfig says which other sites' pages may call the server.
type CORSConfig struct {
	// Origins lists sites as browsers name them: "https://app.example.com".
	// "https://*.example.com" is every subdomain, and "*" is every site. Required.
	Origins []string
	// Methods defaults to GET, HEAD, POST, PUT, PATCH and DELETE.
	Methods []string
	// Headers lists the request headers that pages may send, or "*". It defaults
	// to those for content type, authentication, idempotency and tracing.
	Headers []string
	// AllowCredentials lets pages send cookies. It cannot go with the origin "*".
	AllowCredentials bool
}

// Allows reports whether origin, a request's Origin header, is among c.Origins.
func (c CORSConfig) Allows(origin string) bool {
	origin = strings.ToLower(origin)
	return slices.ContainsFunc(c.Origins, func(allowed string) bool {
		scheme, domain, wild := strings.Cut(strings.ToLower(allowed), "*")
		if !wild {
			return origin == scheme
		}
		return strings.HasPrefix(origin, scheme) && strings.HasSuffix(origin, domain)
	})
}

// CORS answers preflights itself, and marks other replies as readable by the
// allowed origins. It goes before authentication, since a preflight carries no
// credential.
func CORS(config CORSConfig) (Func, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	options := cors.Options{
		AllowedMethods:   config.Methods,
		AllowedHeaders:   slices.Clone(config.Headers),
		AllowCredentials: config.AllowCredentials,
		ExposedHeaders:   []string{correlation.Header, "Retry-After"},
		AllowedOrigins:   config.Origins,
		MaxAge:           preflightMaxAgeSeconds,
	}
	if len(config.Methods) == 0 {
		options.AllowedMethods = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
	}
	if len(config.Headers) == 0 {
		options.AllowedHeaders = []string{
			"Accept", "Content-Type", "Authorization", apiKeyHeader, "Idempotency-Key", "Last-Event-ID",
			correlation.Header, "Traceparent", "Tracestate", "Baggage",
		}
	}
	return cors.Handler(options), nil
}

func (c CORSConfig) check() error {
	if len(c.Origins) == 0 {
		return invalid("Origins", "must hold at least one origin")
	}
	for i, origin := range c.Origins {
		if origin == "*" && c.AllowCredentials {
			return invalid("Origins", "cannot be * while credentials are allowed: any site could act as its visitor")
		}
		if origin != "*" && !isOrigin(strings.ToLower(origin)) {
			return invalid("Origins", "must be like https://app.example.com or https://*.example.com, with no path, final slash or default port, and item %d is not", i+1)
		}
	}
	notToken := func(text string) bool { return !httpguts.ValidHeaderFieldName(text) }
	if slices.ContainsFunc(c.Methods, notToken) || slices.Contains(c.Methods, "*") {
		return invalid("Methods", "must list HTTP methods by name")
	}
	if slices.ContainsFunc(c.Headers, notToken) {
		return invalid("Headers", "must list header names")
	}
	return nil
}

func isOrigin(origin string) bool {
	u, err := url.Parse(origin)
	if err != nil || u.Hostname() == "" || origin != u.Scheme+"://"+u.Host ||
		u.Scheme == "https" && u.Port() == "443" || u.Scheme == "http" && u.Port() == "80" {
		return false
	}
	// "*example.com" and "*.com" would take in strangers' sites.
	domain, wild := strings.CutPrefix(u.Hostname(), "*.")
	return !strings.Contains(domain, "*") && (!wild || strings.Contains(domain, ".") || domain == "localhost")
}
