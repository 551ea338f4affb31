package service

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/zero/zero/internal/setting"
	"github.com/zero/zero/internal/wire"
)

const keyHeaders = "HEADERS"

// perRequestHeaders describe one request or connection, so no setting may fix them.
var perRequestHeaders = []string{"Connection", "Content-Length", "Idempotency-Key", "Trailer", "Transfer-Encoding", "Upgrade"}

// readHeaders reads a comma list of name=value, with percent-encoded values.
func readHeaders(r *setting.Reader, credentialHeader string) (fields []wire.Field) {
	for i, item := range strings.Split(r.Secret(keyHeaders), ",") {
		if strings.TrimSpace(item) == "" {
			continue
		}
		name, escaped, paired := strings.Cut(item, "=")
		value, err := url.PathUnescape(strings.TrimSpace(escaped))
		field := wire.NewField(strings.TrimSpace(name), value)
		var problem string
		switch {
		case !paired || err != nil || !httpguts.ValidHeaderFieldName(field.Name) || !httpguts.ValidHeaderFieldValue(value):
			problem = "must be a comma list of name=value, with %%2C for a comma and %%25 for a percent sign, which item %d is not"
		case field.Is(credentialHeader):
			problem = "has, as item %d, the header that the auth mode sets"
		case slices.ContainsFunc(perRequestHeaders, field.Is):
			problem = "has, as item %d, a header that must differ between requests"
		case slices.ContainsFunc(fields, func(other wire.Field) bool { return other.Is(field.Name) }):
			problem = "has the header of item %d twice"
		default:
			fields = append(fields, field)
			continue
		}
		r.Fail(keyHeaders, fmt.Sprintf(problem, i+1))
	}
	return fields
}

// addFixedHeaders adds those that the caller has not.
func (c *call) addFixedHeaders() {
	for _, field := range c.client.headers {
		c.setDefault(field.Name, field.Value)
	}
}
