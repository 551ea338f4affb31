package api

import (
	"context"
	"net"
	"net/http"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/zero/zero"
	"github.com/zero/zero/zerotest"
)

// greetingApp demands an API key, and has the service that the mounted handlers call.
func greetingApp(t *testing.T, opts ...zero.Option) (*zerotest.App, *zerotest.Service) {
	app := zerotest.NewApp(t, map[string]string{"HTTP_H2C": "true", "AUTH_MODE": "APIKey", "AUTH_API_KEYS": "key"}, opts...)
	words := app.FakeService("words")
	words.On("GET /greeting", zerotest.Reply{Body: `"Hello"`})
	return app, words
}

func TestAGRPCClientCallsConnectThroughMount(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	app, words := greetingApp(t, zero.WithListener(listener))
	mountGRPC(app.App)
	running, stop := context.WithCancel(t.Context())
	stopped := make(chan error, 1)
	go func() { stopped <- app.RunContext(running) }()
	defer func() { stop(); require.NoError(t, <-stopped) }()
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()

	const method = "/greet.v1.Greeter/Greet"
	var response wrapperspb.StringValue
	var header metadata.MD
	ctx := metadata.AppendToOutgoingContext(t.Context(), "x-api-key", "key", "x-correlation-id", "abc")
	require.NoError(t, conn.Invoke(ctx, method, wrapperspb.String("Ann"), &response, grpc.Header(&header)))
	require.Equal(t, "Hello Ann, from key-1", response.GetValue())
	require.Equal(t, []string{"abc"}, header.Get("x-correlation-id"))
	require.Equal(t, "abc", words.Requests()[0].Header.Get("X-Correlation-ID"))

	require.Equal(t, codes.Unauthenticated, status.Code(conn.Invoke(t.Context(), method, wrapperspb.String("Ann"), &response)))
	words.On("GET /greeting", zerotest.Reply{Status: http.StatusBadRequest})
	require.Equal(t, codes.Unavailable, status.Code(conn.Invoke(ctx, method, wrapperspb.String("Ann"), &response)))
}

func TestAGraphQLQueryWorksThroughMount(t *testing.T) {
	app, words := greetingApp(t)
	mountGraphQL(app.App)
	query := map[string]string{"query": "{ greeting }"}
	result := app.Call("POST", "/graphql", query, zerotest.Header("X-Api-Key", "key"), zerotest.Header("X-Correlation-ID", "abc"))
	require.JSONEq(t, `{"data":{"greeting":"Hello key-1"}}`, result.Body)
	require.Equal(t, "abc", words.Requests()[0].Header.Get("X-Correlation-ID"))
	require.Equal(t, http.StatusUnauthorized, app.Call("POST", "/graphql", query).Status)
}

// The manual's own test cannot compile blocks that need third-party modules, so they are marked golang.
func TestTheManualShowsTheCodeThatIsTested(t *testing.T) {
	page, err := os.ReadFile("../../docs/protocols.md")
	require.NoError(t, err)
	code, err := os.ReadFile("mounts_test.go")
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?ms)^```golang\n(.*?)^```").FindAllSubmatch(page, -1)
	require.Len(t, blocks, 2)
	for _, block := range blocks {
		require.Contains(t, string(code), string(block[1]))
	}
}
