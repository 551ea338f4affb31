// Package redact keeps secrets out of text that is logged or exported.
package redact

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// Error returns err's text with each URL that net/http quoted in it cut down
// to its origin: the rest may hold a password, a webhook's secret or a query.
func Error(err error) (text string) {
	defer func() {
		if cause := recover(); cause != nil { // most often, err is a nil pointer
			text = fmt.Sprintf("a %T whose methods panic: %v", err, cause)
		}
	}()
	return stripURLs(err.Error(), err)
}

func stripURLs(text string, err error) string {
	switch err := err.(type) { //nolint:errorlint // visits every link, where errors.As stops at the first
	case *url.Error:
		text = strings.ReplaceAll(text, strconv.Quote(err.URL), strconv.Quote(URL(err.URL)))
		return stripURLs(text, err.Err)
	case interface{ Unwrap() error }:
		return stripURLs(text, err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, each := range err.Unwrap() {
			text = stripURLs(text, each)
		}
	}
	return text
}

// URL returns the origin of raw, followed by "/…" if raw has a path.
func URL(raw string) string {
	u, err := url.Parse(raw)
	if err != nil || u.Host == "" {
		return "…"
	}
	origin := u.Scheme + "://" + u.Host
	if u.Path == "" || u.Path == "/" {
		return origin
	}
	return origin + "/…"
}
