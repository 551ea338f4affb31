// Package link reads the Link header of RFC 8288.
package link

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

const paramSyntax = `\s*;\s*(?:([^\s;,="]+)\s*(?:=\s*(?:"((?:[^"\\]|\\.)*)"|([^;,"]*)))?)?`

var (
	param     = regexp.MustCompile(paramSyntax)
	firstLink = regexp.MustCompile(`^<([^>]*)>((?:` + paramSyntax + `)*)\s*(?:,|$)`)
)

// Next returns the target of the first link whose relation is "next". A header
// that does not parse is an error, since it may hide that link.
func Next(header http.Header) (target string, found bool, err error) {
	rest := strings.Join(header["Link"], ",")
	for {
		if rest = strings.TrimLeft(rest, ", \t"); rest == "" {
			return "", false, nil
		}
		match := firstLink.FindStringSubmatch(rest)
		if match == nil {
			return "", false, errors.New("the Link header does not parse")
		}
		if isNext(match[2]) {
			return strings.TrimSpace(match[1]), true, nil
		}
		rest = rest[len(match[0]):]
	}
}

func isNext(params string) bool {
	values := map[string]string{}
	for _, match := range slices.Backward(param.FindAllStringSubmatch(params, -1)) { // the first of a name counts
		values[strings.ToLower(match[1])] = match[2] + match[3]
	}
	// An anchor makes it a link from another resource.
	return values["anchor"] == "" && slices.Contains(strings.Fields(strings.ToLower(values["rel"])), "next")
}
