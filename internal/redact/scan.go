package redact

import (
	"regexp"
	"strings"
)

const scanErrorStart = "sql: Scan error on column index "

// scanError matches the error of sql.Rows.Scan, to the end of the text or of its JSON string.
var scanError = regexp.MustCompile(scanErrorStart + `\d+, name (?:"(?:[^"\\]|\\.)*": ((?s).*)|\\"(?:[^"\\]|\\.)*?\\": ((?:[^"\\]|\\.)*))`)

// withoutScannedValues drops why a column could not be scanned, as that quotes its value.
func withoutScannedValues(text string) string {
	if !strings.Contains(text, scanErrorStart) {
		return text
	}
	return scanError.ReplaceAllStringFunc(text, func(found string) string {
		parts := scanError.FindStringSubmatch(found)
		reason := parts[1] + parts[2] // one is empty
		if strings.HasPrefix(reason, "converting NULL to ") && !strings.Contains(reason, scanErrorStart) {
			return found
		}
		return strings.TrimSuffix(found, reason) + "the value does not fit its Go type"
	})
}
