package interop

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zero/zero/service"
	"github.com/zero/zero/zerotest"
)

// serve serves handler on loopback until the test ends, and returns its URL.
func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// A peer is a service, with the App that calls it.
type peer struct {
	*service.Client
	app *zerotest.App
}

func newPeer(t *testing.T, url string, options ...service.Option) peer {
	t.Helper()
	return addPeer(t, zerotest.NewApp(t, nil), url, options...)
}

func addPeer(t *testing.T, app *zerotest.App, url string, options ...service.Option) peer {
	t.Helper()
	require.NoError(t, app.AddHTTPService("peer", url, options...))
	return peer{app.GetService("peer"), app}
}

// count adds up the series of the metric app_http_service_<name>.
func (p peer) count(t require.TestingT, name string) (sum int) {
	series := regexp.MustCompile(`(?m)^app_http_service_`+name+`\{.*\} (\d+)$`).FindAllStringSubmatch(p.app.Call(http.MethodGet, "/metrics", nil).Body, -1)
	require.NotEmpty(t, series, "no series of %s", name)
	for _, match := range series {
		value, err := strconv.Atoi(match[1])
		require.NoError(t, err)
		sum += value
	}
	return sum
}

// requireStatus ends the test unless err is a response with status, and returns its header and body.
func requireStatus(t *testing.T, err error, status int) (http.Header, string) {
	t.Helper()
	var response *service.StatusError
	require.ErrorAs(t, err, &response)
	require.Equal(t, status, response.StatusCode)
	return response.Header, string(response.Body)
}
