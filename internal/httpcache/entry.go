package httpcache

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zero/zero/internal/correlation"
	"github.com/zero/zero/internal/header"
)

// An Entry is a response. Callers share it, so nothing in it may be changed.
type Entry struct {
	Response http.Response // only its StatusCode and Header are set
	Body     []byte

	directives Directives
	generated  time.Time     // when its age was 0
	lifetime   time.Duration // for which it is fresh
}

// NewEntry copies the header of a response to a request that was sent at the
// given time. The caller sets the Body before it shares the entry.
func NewEntry(status int, h http.Header, sent time.Time) *Entry {
	now := time.Now()
	e := &Entry{Response: http.Response{StatusCode: status, Header: make(http.Header, len(h))}}
	for name, values := range h { // they may share memory with headers that are not stored, and so not counted
		for _, value := range values {
			e.Response.Header.Add(strings.Clone(name), strings.Clone(value))
		}
	}
	for name := range header.Items(h, "Connection") {
		e.Response.Header.Del(name)
	}
	// A cookie is for the one caller that it was given to. The rest are for a connection or a proxy (section 3.1).
	for _, name := range [...]string{
		"Set-Cookie", "Connection", "Keep-Alive", "Proxy-Connection", "Upgrade", "Proxy-Authenticate", "Proxy-Authentication-Info", "Proxy-Authorization",
	} {
		delete(e.Response.Header, name)
	}
	for _, line := range h["Cache-Control"] {
		e.directives.Add(line)
	}

	// Section 4.2.3. Date has whole seconds, so the apparent age has too.
	date, ok := parseDate(h.Get("Date"))
	if !ok {
		date = now
	}
	firstAge, _, _ := strings.Cut(h.Get("Age"), ",")
	age := parseSeconds(strings.TrimSpace(firstAge))
	e.generated = now.Add(-min(max(now.Sub(date).Truncate(time.Second), age+now.Sub(sent)), longestAge))

	switch expires, ok := parseDate(h.Get("Expires")); {
	case e.directives.noCache:
	case e.directives.maxAge.given:
		e.lifetime = e.directives.maxAge.Duration
	case ok:
		e.lifetime = min(max(expires.Sub(date), 0), longestAge)
	}
	return e
}

// parseDate refuses a zone other than GMT (section 4.2). net/http would take it
// for the local zone or for GMT, and be wrong by hours.
func parseDate(text string) (date time.Time, ok bool) {
	date, err := http.ParseTime(text)
	zone, _ := date.Zone()
	return date, err == nil && (zone == "GMT" || zone == "UTC")
}

// IsKeyed reports whether a request's header tells entries apart. All do but
// those that differ on every call, and the one that is meant for the cache.
func IsKeyed(name string) bool {
	return !slices.ContainsFunc([]string{"Traceparent", "Tracestate", correlation.Header, "Cache-Control"}, func(unkeyed string) bool {
		return strings.EqualFold(name, unkeyed)
	})
}

// Storable reports whether e may be stored, and could ever be of use.
func (e *Entry) Storable() bool {
	switch e.Response.StatusCode {
	case http.StatusOK, http.StatusNonAuthoritativeInfo, http.StatusNoContent,
		http.StatusMovedPermanently, http.StatusPermanentRedirect, http.StatusNotFound, http.StatusGone:
	default:
		return false
	}
	for name := range header.Items(e.Response.Header, "Vary") {
		if name == "*" || !IsKeyed(name) {
			return false
		}
	}
	name, _ := e.Condition()
	return !e.directives.NoStore && (e.lifetime > 0 || name != "" || e.directives.staleIfError.given)
}

// Condition returns the header that asks the service whether e still holds, or no name.
func (e *Entry) Condition() (name, value string) {
	if tag := e.Response.Header.Get("Etag"); tag != "" {
		return "If-None-Match", tag
	}
	if modified := e.Response.Header.Get("Last-Modified"); modified != "" {
		return "If-Modified-Since", modified
	}
	return "", ""
}

// Satisfies reports whether e answers a request without the service being asked.
func (e *Entry) Satisfies(request *Directives) bool {
	if e == nil || e.directives.noCache || request.DemandsValidation() {
		return false
	}
	age, limit := time.Since(e.generated), e.lifetime-request.minFresh.Duration
	if !e.directives.mustRevalidate && !request.minFresh.given { // the stricter directive wins
		limit += request.maxStale.Duration
	}
	return age < limit && (!request.maxAge.given || age <= request.maxAge.Duration)
}

// SatisfiesOnError reports whether e answers a request that the service failed.
func (e *Entry) SatisfiesOnError(request *Directives) bool {
	if e == nil || e.directives.noCache || e.directives.mustRevalidate {
		return false
	}
	allowed := request.staleIfError
	if !allowed.given && !request.noCache && !request.maxAge.given && !request.minFresh.given {
		allowed = e.directives.staleIfError
	}
	return allowed.given && time.Since(e.generated) < e.lifetime+allowed.Duration
}

// UpdatedHeader returns e's header as a 304 changes it (section 3.2), or false
// if the 304 is about another version of the resource.
func (e *Entry) UpdatedHeader(notModified http.Header) (updated http.Header, ok bool) {
	if !e.hasValidatorOf(notModified) {
		return nil, false
	}
	updated = e.Response.Header.Clone()
	delete(updated, "Age")
	delete(updated, "Date")
	changes := maps.Clone(notModified)
	for _, name := range [...]string{"Content-Length", "Content-Encoding", "Content-Type", "Etag"} { // they describe the stored bytes
		delete(changes, name)
	}
	maps.Copy(updated, changes)
	return updated, true
}

// hasValidatorOf reports whether a 304 is about e's version (section 4.3.4). One
// with no validator is taken to be, as it answers a condition on e alone.
func (e *Entry) hasValidatorOf(notModified http.Header) bool {
	own := e.Response.Header
	if tag := notModified.Get("Etag"); tag != "" {
		// Weakly, because a server that compresses weakens the tag of a 200 but not of a 304.
		return strings.TrimPrefix(tag, "W/") == strings.TrimPrefix(own.Get("Etag"), "W/")
	}
	modified, ok := parseDate(notModified.Get("Last-Modified"))
	ownModified, hasOwn := parseDate(own.Get("Last-Modified"))
	return !ok || !hasOwn || modified.Equal(ownModified)
}

// CloneHeader returns a header that the caller owns, with e's present Age.
func (e *Entry) CloneHeader() http.Header {
	h := e.Response.Header.Clone()
	h.Set("Age", strconv.FormatInt(int64(time.Since(e.generated)/time.Second), 10))
	return h
}

func (e *Entry) size() int {
	const perEntry, perLine = 512, 96 // for the structs and the header's map
	size := perEntry + cap(e.Body)
	for name, values := range e.Response.Header {
		for _, value := range values {
			size += perLine + len(name) + len(value)
		}
	}
	return size
}
