// Package redact keeps secrets out of text that is logged or exported.
package redact

import (
	"fmt"
	"net/url"
	"regexp"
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
	return Text(stripURLs(err.Error(), err))
}

// urlError matches the start of a *url.Error's text, as it is or within a JSON
// string. Neither form can match across the end of a JSON string.
var urlError = regexp.MustCompile(`(?:Get|Head|Post|Put|Patch|Delete|Options|Connect|Trace|parse) ` +
	`(?:"(\w[\w+.-]*://(?:[^"\\]|\\.)*)"|\\"(\w[\w+.-]*://(?:[^"\\]|\\.)*?)\\"): `)

// Text does what [Error] does for a *url.Error that is already text, as after
// formatting with %v. It also drops the value from an error of sql.Rows.Scan. The
// text may be JSON, and then stays valid.
func Text(text string) string {
	text = withoutScannedValues(text)
	if !strings.Contains(text, "://") || !strings.Contains(text, `": `) {
		return text
	}
	var safe strings.Builder
	copied := 0
	for _, match := range urlError.FindAllStringSubmatchIndex(text, -1) {
		start, end := max(match[2], match[4]), max(match[3], match[5]) // the form that did not match has -1
		safe.WriteString(text[copied:start])
		safe.WriteString(strings.ReplaceAll(URL(text[start:end]), `"`, "")) // an IPv6 zone may decode to a quote
		copied = end
	}
	return safe.String() + text[copied:]
}

var secretParam = regexp.MustCompile(`(?i)\{[^{}:]*(token|secret|password|signature|api[_-]?key)[:}]`)

// HasSecretParam reports whether a path pattern has a parameter, such as
// {resetToken}, whose name says that its value must not be logged.
func HasSecretParam(pattern string) bool { return secretParam.MatchString(pattern) }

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
