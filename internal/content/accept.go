package content

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/zero/zero/internal/header"
)

// Accepts reports whether r's header name, such as Accept or Accept-Encoding,
// lists value with a weight above zero. Wildcards do not count.
func Accepts(r *http.Request, name, value string) bool {
	for item := range header.Items(r.Header, name) {
		listed, parameters, _ := strings.Cut(item, ";")
		if !strings.EqualFold(strings.TrimSpace(listed), value) {
			continue
		}
		for parameter := range strings.SplitSeq(strings.ToLower(parameters), ";") {
			if text, ok := strings.CutPrefix(strings.TrimSpace(parameter), "q="); ok {
				weight, _ := strconv.ParseFloat(text, 64)
				return weight > 0
			}
		}
		return true
	}
	return false
}
