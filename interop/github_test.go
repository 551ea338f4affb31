package interop

import (
	"context"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/google/go-github/v93/github"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zero/zero"
	"github.com/zero/zero/redisstore"
	"github.com/zero/zero/service"
	"github.com/zero/zero/zerotest"
)

// An sdk is go-github on a peer's HTTPClient.
type sdk struct {
	*github.Client
	peer peer
}

func newSDK(t *testing.T, p peer, url string) sdk {
	client, err := github.NewClient(github.WithHTTPClient(p.HTTPClient()), github.WithURLs(&url, &url))
	require.NoError(t, err)
	return sdk{client, p}
}

// scriptedSDK returns an sdk of a stand-in for GitHub that gives the responses in turn.
func scriptedSDK(t *testing.T, responses []zerotest.Reply, options ...service.Option) (sdk, *zerotest.Service) {
	api := zerotest.NewService(t)
	api.On("/", responses[0], responses[1:]...)
	return newSDK(t, newPeer(t, api.URL, options...), api.URL), api
}

func (s sdk) getRepo(ctx context.Context) error {
	_, _, err := s.Repositories.Get(ctx, "acme", "shop")
	return err
}

func (s sdk) openIssue(ctx context.Context) (title string, err error) {
	issue, _, err := s.Issues.Create(ctx, "acme", "shop", github.CreateIssueRequest{Title: "It leaks"})
	return issue.GetTitle(), err
}

func TestGitHubSDKKeepsItsOwnFeatures(t *testing.T) {
	t.Parallel()
	client, api := scriptedSDK(t, []zerotest.Reply{{Status: http.StatusNotFound, Body: `{"message":"Not Found"}`}})
	ctx := t.Context()

	var refusal *github.ErrorResponse
	require.ErrorAs(t, client.getRepo(ctx), &refusal)
	assert.Equal(t, "Not Found", refusal.Message)
	assert.Contains(t, api.Requests()[0].Header.Get("User-Agent"), "go-github")

	api.On("GET /repos/acme/shop/tags",
		zerotest.Reply{Body: `[{"name":"v2"}]`, Header: http.Header{"Link": {"<" + api.URL + `/repos/acme/shop/tags?page=2>; rel="next"`}}},
		zerotest.Reply{Body: `[{"name":"v1"}]`})
	var tags []string
	for tag, err := range client.Repositories.ListTagsIter(ctx, "acme", "shop", nil) {
		require.NoError(t, err)
		tags = append(tags, tag.GetName())
	}
	assert.Equal(t, []string{"v2", "v1"}, tags)

	api.On("GET /repos/acme/shop/tarball", zerotest.Reply{Status: http.StatusFound, Header: http.Header{"Location": {api.URL + "/shop.tar.gz"}}})
	link, _, err := client.Repositories.GetArchiveLink(ctx, "acme", "shop", github.Tarball, nil, 0)
	require.NoError(t, err)
	assert.Equal(t, "/shop.tar.gz", link.Path, "the SDK sees a redirect when it asks to")

	api.On("POST /repos/acme/shop/releases/1/assets", zerotest.Reply{Status: http.StatusCreated, Body: "{}"})
	notes := strings.Repeat("notes\n", 50_000)
	file, err := os.Open(writeFile(t, t.TempDir(), "notes.txt", notes))
	require.NoError(t, err)
	defer file.Close()
	_, _, err = client.Repositories.UploadReleaseAsset(ctx, "acme", "shop", 1, &github.UploadOptions{Name: "notes.txt"}, file)
	require.NoError(t, err)
	requests := api.Requests()
	assert.Equal(t, notes, requests[len(requests)-1].Body)
}

func TestGitHubSDKMeetsEveryPolicy(t *testing.T) {
	t.Parallel()
	var (
		ok, down, stall = zerotest.Reply{Body: "{}"}, zerotest.Reply{Status: http.StatusServiceUnavailable}, zerotest.Reply{Fault: zerotest.Stall}
		shortBackoff    = service.WithRetryBase(time.Millisecond)
		ctx             = t.Context()
	)
	t.Run("credentials, correlation, logs and metrics", func(t *testing.T) {
		client, api := scriptedSDK(t, []zerotest.Reply{ok}, service.WithAPIKey("k-123"))
		require.NoError(t, client.getRepo(service.WithCorrelationID(ctx, "order-7")))
		header := api.Requests()[0].Header
		assert.Equal(t, "k-123", header.Get("X-Api-Key"))
		assert.Equal(t, "order-7", header.Get("X-Correlation-ID"))
		assert.Empty(t, header.Get("Traceparent"))
		assert.Regexp(t, "order-7.*/repos/acme/shop", client.peer.app.Logs())
		assert.Equal(t, 1, client.peer.count(t, "response_count"))
	})
	t.Run("OAuth and the 401 replay", func(t *testing.T) {
		issuer := startFosite(t, time.Hour)
		api := issuer.startAPI(t)
		client := newSDK(t, newPeer(t, api.url, issuer.credentials(bodyClient)), api.url)
		require.NoError(t, client.getRepo(ctx))
		issuer.revokeFirst(t)
		title, err := client.openIssue(ctx)
		require.NoError(t, err)
		assert.Equal(t, "It leaks", title)
		assert.EqualValues(t, 1, api.refused.Load())
	})
	t.Run("redirects", func(t *testing.T) {
		elsewhere := zerotest.NewService(t)
		elsewhere.On("GET /", ok)
		client, _ := scriptedSDK(t, []zerotest.Reply{{Status: http.StatusMovedPermanently, Header: http.Header{"Location": {elsewhere.URL}}}}, service.WithAPIKey("k-123"))
		require.NoError(t, client.getRepo(ctx))
		_, err := client.openIssue(ctx)
		require.Error(t, err, "a write is not turned into a GET")
		require.Len(t, elsewhere.Requests(), 1)
		assert.NotContains(t, elsewhere.Requests()[0].Header, "X-Api-Key")
	})
	t.Run("retries", func(t *testing.T) {
		client, api := scriptedSDK(t, []zerotest.Reply{down, down, {Fault: zerotest.HangUp}, ok}, service.WithMaxRetries(3), service.WithExponentialBackoff(true), shortBackoff)
		_, err := client.openIssue(ctx)
		require.ErrorContains(t, err, "503")
		assert.Len(t, api.Requests(), 1, "a POST is sent once")
		require.NoError(t, client.getRepo(ctx))
		assert.Len(t, api.Requests(), 4)
	})
	t.Run("the retry budget", func(t *testing.T) {
		client, api := scriptedSDK(t, []zerotest.Reply{down}, service.WithMaxRetries(20), service.WithRetryBudget(10), service.WithBreakerThreshold(0), shortBackoff)
		require.ErrorContains(t, client.getRepo(ctx), "503")
		assert.Len(t, api.Requests(), 11, "one call, and the budget's floor of ten")
	})
	t.Run("the timeout", func(t *testing.T) {
		client, _ := scriptedSDK(t, []zerotest.Reply{stall}, service.WithTimeout(100*time.Millisecond))
		require.ErrorIs(t, client.getRepo(ctx), service.ErrTimeout)
	})
	t.Run("the breaker, and a handler's status", func(t *testing.T) {
		client, api := scriptedSDK(t, []zerotest.Reply{down}, service.WithBreakerThreshold(1))
		require.ErrorContains(t, client.getRepo(ctx), "503")
		require.ErrorIs(t, client.getRepo(ctx), service.ErrCircuitOpen)
		client.peer.app.Get("/repo", func(ctx *zero.Context) error { return client.getRepo(ctx) })
		result := client.peer.app.Call(http.MethodGet, "/repo", nil)
		assert.Equal(t, http.StatusServiceUnavailable, result.Status)
		assert.NotEmpty(t, result.Header.Get("Retry-After"))
		assert.Len(t, api.Requests(), 1)
	})
	t.Run("the rate limit", func(t *testing.T) {
		client, _ := scriptedSDK(t, []zerotest.Reply{ok}, service.WithRateLimit(1))
		require.NoError(t, client.getRepo(ctx))
		require.ErrorIs(t, client.getRepo(ctx), service.ErrRateLimited)
	})
	t.Run("the waiting limiter", func(t *testing.T) {
		client, _ := scriptedSDK(t, []zerotest.Reply{ok}, service.WithRateLimit(1), service.WithRateLimitWindow(300*time.Millisecond), service.WithRateLimitWait(waitTimeout))
		eventually(t, func(c *assert.CollectT) {
			assert.NoError(t, client.getRepo(ctx))
			assert.Positive(c, client.peer.count(c, "limiter_waits_total"))
		})
	})
	t.Run("the shared rate limit", func(t *testing.T) {
		redis, api := miniredis.RunT(t), zerotest.NewService(t)
		api.On("/", ok)
		replica := func() sdk {
			app := zerotest.NewApp(t, map[string]string{"REDIS_HOST": redis.Host(), "REDIS_PORT": redis.Port()}, zero.WithStore(redisstore.New()))
			return newSDK(t, addPeer(t, app, api.URL, service.WithRateLimit(1), service.WithSharedRateLimit(true)), api.URL)
		}
		require.NoError(t, replica().getRepo(ctx))
		// A replica counts alone if Redis is slow, but only the shared count can refuse its first call.
		eventually(t, func(c *assert.CollectT) { assert.ErrorIs(c, replica().getRepo(ctx), service.ErrRateLimited) })
	})
	t.Run("the concurrency limit", func(t *testing.T) {
		client, api := scriptedSDK(t, []zerotest.Reply{stall, ok}, service.WithMaxConcurrent(1), service.WithTimeout(waitTimeout))
		held, release := context.WithCancel(ctx)
		defer release()
		ended := make(chan error, 1)
		go func() { ended <- client.getRepo(held) }()
		eventually(t, func(c *assert.CollectT) { assert.Len(c, api.Requests(), 1) })
		require.ErrorIs(t, client.getRepo(ctx), service.ErrOverloaded)
		release()
		require.ErrorIs(t, <-ended, context.Canceled)
		for range 2 {
			require.NoError(t, client.getRepo(ctx), "each call gives its place back")
		}
	})
	t.Run("hedging", func(t *testing.T) {
		client, api := scriptedSDK(t, []zerotest.Reply{stall, ok}, service.WithHedgeAfter(50*time.Millisecond))
		require.NoError(t, client.getRepo(ctx))
		assert.Len(t, api.Requests(), 2)
	})
	t.Run("endpoints", func(t *testing.T) {
		first, second := zerotest.NewService(t), zerotest.NewService(t)
		first.On("/", ok)
		second.On("/", ok)
		endpoints := service.WithEndpoints(strings.TrimPrefix(first.URL, "http://"), strings.TrimPrefix(second.URL, "http://"))
		client := newSDK(t, newPeer(t, first.URL, endpoints), first.URL)
		eventually(t, func(c *assert.CollectT) {
			assert.NoError(t, client.getRepo(ctx))
			assert.NotEmpty(c, first.Requests())
			assert.NotEmpty(c, second.Requests())
		})
	})
	t.Run("the connection age", func(t *testing.T) {
		client, _ := scriptedSDK(t, []zerotest.Reply{ok}, service.WithMaxConnAge(100*time.Millisecond))
		eventually(t, func(c *assert.CollectT) {
			assert.NoError(t, client.getRepo(ctx))
			assert.Greater(c, client.peer.count(c, "dials_total"), 1)
		})
	})
	t.Run("mutual TLS and HTTP2", func(t *testing.T) {
		forEachProtocol(t, func(t *testing.T, d downstream) {
			client := newSDK(t, d.peer, d.url)
			request, err := client.NewRequest(ctx, http.MethodGet, "user", nil)
			require.NoError(t, err)
			var got nginxEcho
			_, err = client.Do(request, &got)
			require.NoError(t, err)
			assert.Equal(t, nginxEcho{Protocol: d.protocol, Client: d.commonName}, got)
		})
	})
}
