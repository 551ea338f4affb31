// Package httpcache stores responses by the rules of RFC 9111 for a private
// cache, and RFC 5861's stale-if-error. It sends nothing itself.
package httpcache

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// longestAge is the greatest number of seconds that section 1.2.2 asks a cache to tell apart.
const longestAge = math.MaxInt32 * time.Second

// Directives are those of a request's or a response's Cache-Control.
type Directives struct {
	NoStore, OnlyIfCached bool

	noCache, mustRevalidate                  bool
	maxAge, minFresh, maxStale, staleIfError seconds
}

// seconds is the argument of a directive that may be absent.
type seconds struct {
	time.Duration
	given bool
}

// set keeps the smallest of several values.
func (s *seconds) set(text string) {
	value := parseSeconds(text)
	if !s.given || value < s.Duration {
		*s = seconds{value, true}
	}
}

// parseSeconds reads a bad value as 0.
func parseSeconds(text string) time.Duration {
	if text == "" || strings.Trim(text, "0123456789") != "" {
		return 0
	}
	count, _ := strconv.ParseInt(text, 10, 32) // too many are the most that fit
	return time.Duration(count) * time.Second
}

var directive = regexp.MustCompile(`([^\s,;="]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,;]*)))?`)

// Add reads one line of Cache-Control. It ignores the directives for shared
// caches, and applies a no-cache that names fields to the whole response.
func (d *Directives) Add(line string) {
	for _, match := range directive.FindAllStringSubmatch(line, -1) {
		argument := match[2] + match[3]
		switch strings.ToLower(match[1]) {
		case "no-store":
			d.NoStore = true
		case "only-if-cached":
			d.OnlyIfCached = true
		case "no-cache":
			d.noCache = true
		case "must-revalidate":
			d.mustRevalidate = true
		case "max-age":
			d.maxAge.set(argument)
		case "min-fresh":
			d.minFresh.set(argument)
		case "stale-if-error":
			d.staleIfError.set(argument)
		case "max-stale":
			if argument == "" {
				d.maxStale = seconds{longestAge, true}
			} else {
				d.maxStale.set(argument)
			}
		}
	}
}

// DemandsValidation reports whether a request takes no response that the service has not just confirmed.
func (d *Directives) DemandsValidation() bool {
	return d.noCache || d.maxAge.given && d.maxAge.Duration == 0
}
