package schema

import (
	"fmt"
	"net/http"
	"net/mail"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
)

const (
	httpDateFormat  = "date-time-http"
	timeOfDayLayout = "15:04:05Z07:00"
)

// checkedFormats leaves out duration, which is ISO 8601's to JSON Schema and Go's to Huma,
// and regex, as compiling two kilobytes of a client's can take 70 MB.
var checkedFormats = []string{
	"date-time", "date", "hostname", "ipv4", "ipv6", "ip", "uri", "iri", "uri-reference", "iri-reference",
	"uri-template", "uuid", "json-pointer", "relative-json-pointer",
}

// hintFormats put no rule on a value that its Go type does not.
var hintFormats = map[string][]string{
	huma.TypeString:  {"password", "binary"},
	huma.TypeInteger: {"int32", "int64", "uint64"},
	huma.TypeNumber:  {"float", "double"},
}

// formatCheck returns the check of s.Format, or nil if it needs none.
func formatCheck(s *huma.Schema) func(string) bool {
	format := s.Format
	switch {
	case format == "" || slices.Contains(hintFormats[s.Type], format):
		return nil
	case s.Type != huma.TypeString:
	case format == httpDateFormat:
		return func(text string) bool { _, err := http.ParseTime(text); return err == nil }
	case format == "time": // Huma's needs no zone
		return func(text string) bool { _, err := time.Parse(timeOfDayLayout, text); return err == nil }
	case format == "email" || format == "idn-email": // the commonest, so without Huma's allocations
		return func(text string) bool {
			parsed, err := mail.ParseAddress(text)
			return err == nil && parsed.Address == text
		}
	case slices.Contains(checkedFormats, format):
		only := &huma.Schema{Type: huma.TypeString, Format: format}
		return func(text string) bool {
			// Huma also takes a UUID in braces or without hyphens, and a URI with spaces round it.
			if format == "uuid" && len(text) != 36 || !strings.HasSuffix(format, "pointer") && strings.TrimSpace(text) != text {
				return false
			}
			var result huma.ValidateResult
			huma.Validate(nil, only, huma.NewPathBuffer(nil, 0), huma.ModeWriteToServer, text, &result)
			return len(result.Errors) == 0
		}
	}
	panic(fmt.Sprintf("the format %q cannot be checked on the JSON type %q; use a pattern", format, s.Type))
}
