// Package header reads and writes the HTTP headers that several packages share.
package header

import (
	"iter"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Probe asks an app to report its health without probing its own services.
const Probe = "X-Zero-Probe"

// First returns the first of a header's values, or "".
func First(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[0]
}

// Items yields the items of a comma list, from all of the header's lines,
// without the spaces round them. It is not for lists with quoted commas. Name
// must be in canonical form.
func Items(h http.Header, name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, line := range h[name] {
			for item := range strings.SplitSeq(line, ",") {
				if item = strings.Trim(item, " \t"); item != "" && !yield(item) {
					return
				}
			}
		}
	}
}

// RetryAfter reads that header as seconds or as a date.
func RetryAfter(h http.Header) (wait time.Duration, ok bool) {
	value := h.Get("Retry-After")
	if value == "" {
		return 0, false
	}
	if strings.Trim(value, "0123456789") == "" {
		seconds, _ := strconv.ParseInt(value, 10, 32) // too many are the most that fit
		return time.Duration(seconds) * time.Second, true
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(0, time.Until(date)), true
	}
	return 0, false
}
