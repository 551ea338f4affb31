package interop

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/google/go-github/v93/github"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/zero/zero/internal/testserver"
	"github.com/zero/zero/service"
)

func signForS3(secret string) func(*http.Request) error {
	signer := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })
	credentials := aws.Credentials{AccessKeyID: testserver.MinIOAccessKey, SecretAccessKey: secret}
	return func(r *http.Request) error {
		body, err := r.GetBody()
		if err != nil {
			return err
		}
		defer body.Close()
		hash := sha256.New()
		if _, err := io.Copy(hash, body); err != nil {
			return err
		}
		sum := hex.EncodeToString(hash.Sum(nil))
		r.Header.Set("X-Amz-Content-Sha256", sum)
		return signer.SignHTTP(r.Context(), credentials, r, sum, "s3", "us-east-1", time.Now())
	}
}

func TestMinIOAcceptsASigV4RequestAfterARetry(t *testing.T) {
	t.Parallel()
	minio, err := testserver.StartMinIO()
	require.NoError(t, err, "minio must be on PATH; conda-forge has it as minio-server")
	t.Cleanup(func() { assert.NoError(t, minio.Close()) })

	// The proxy fails every other request, and passes the rest on as they were signed.
	var requests atomic.Int64
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: minio.Addr})
	front := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1)%2 == 1 {
			_, _ = io.Copy(io.Discard, r.Body)
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	bucket := func(secret string) peer {
		return newPeer(t, front+"/"+testserver.MinIOBucket, service.WithSigner(signForS3(secret)),
			service.WithMaxRetries(1), service.WithRetryBase(0), service.WithHealthPath("off"), service.WithTimeout(waitTimeout))
	}
	s3, ctx := bucket(testserver.MinIOSecretKey), t.Context()

	key := service.Param("key", "reports/día 1.txt")
	for _, size := range []int{10, 1 << 20} { // one for each transport
		sent, got := []byte(strings.Repeat("x", size)), []byte(nil)
		require.NoError(t, s3.Put(ctx, "/{key...}", service.Raw(sent), nil, key))
		require.NoError(t, s3.Get(ctx, "/{key...}", service.Raw(&got), key))
		assert.Equal(t, sent, got)
	}
	var list struct {
		Keys []string `xml:"Contents>Key"`
	}
	require.NoError(t, s3.Get(ctx, "", service.XML(&list), service.Query("prefix", "reports/día "), service.Query("list-type", "2")))
	assert.Equal(t, []string{"reports/día 1.txt"}, list.Keys)
	assert.Equal(t, 5, s3.count(t, "retries_total"))

	var refusal *service.StatusError
	require.ErrorAs(t, bucket("not the secret").Get(ctx, "/{key...}", nil, key), &refusal)
	var why struct{ Code string }
	require.NoError(t, refusal.Decode(service.XML(&why)))
	assert.Equal(t, "SignatureDoesNotMatch", why.Code)
}

func TestPagesReadsLinkAsGoGitHubDoes(t *testing.T) {
	t.Parallel()
	api := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.URL.Query().Get("page"))
		link := func(page int, rel string) string {
			return fmt.Sprintf(`<http://%s/repositories/7/tags?page=%d>; rel="%s"`, r.Host, page, rel)
		}
		w.Header().Set("Link", map[int]string{
			0: link(3, "next") + ", " + link(9, "last"),
			3: link(1, "prev") + ", " + link(9, "last") + ", " + link(4, "next") + ", " + link(1, "first"),
			4: link(9, "next") + "," + link(3, "prev"),
			9: link(4, "prev") + ", " + link(1, "first"),
		}[page])
		fmt.Fprintf(w, `[{"name":"v%d"}]`, page)
	}))
	p := newPeer(t, api)
	var theirs, ours []string
	for tag, err := range newSDK(t, p, api).Repositories.ListTagsIter(t.Context(), "acme", "shop", nil) {
		require.NoError(t, err)
		theirs = append(theirs, tag.GetName())
	}
	for page, err := range service.Pages[[]github.RepositoryTag](t.Context(), p.Client, "/repos/acme/shop/tags") {
		require.NoError(t, err)
		ours = append(ours, page[0].GetName())
	}
	assert.Len(t, theirs, 4)
	assert.Equal(t, theirs, ours)
}

func TestTheCacheFollowsNginx(t *testing.T) {
	t.Parallel()
	n := startNginx(t, "", `
		gzip on; gzip_types *; gzip_min_length 1; gzip_vary on;
		log_not_found off;
		location /fresh/ { alias ./; expires 1h; }
		location /checked/ { alias ./; add_header Cache-Control no-cache; }
		location /dated/ { alias ./; etag off; }
		location /secret/ { alias ./; add_header Cache-Control no-store; }
		location /fallback/ { alias ./; add_header Cache-Control "max-age=0, stale-if-error=3600"; }`)
	p := newPeer(t, "http://"+n.address, service.WithCacheMaxBytes(1<<20), service.WithHealthPath("off"))
	get := func(location string) (price int) {
		require.NoError(t, p.Get(t.Context(), "/"+location+"/price.json", &price))
		return price
	}
	results := func() string { return p.app.Call(http.MethodGet, "/metrics", nil).Body }

	writeFile(t, n.dir, "price.json", "5")
	for _, location := range []string{"fresh", "checked", "dated", "secret", "fallback"} {
		assert.Equal(t, []int{5, 5}, []int{get(location), get(location)}, location)
	}
	assert.Equal(t, 9, p.count(t, "response_count"))
	assert.Contains(t, results(), `result="hit"} 1`)
	assert.Contains(t, results(), `result="revalidated"} 3`)

	writeFile(t, n.dir, "price.json", "70")
	require.NoError(t, os.Chtimes(filepath.Join(n.dir, "price.json"), time.Time{}, time.Now().Add(time.Minute)))
	for location, want := range map[string]int{"fresh": 5, "checked": 70, "dated": 70, "secret": 70, "fallback": 70} {
		assert.Equal(t, want, get(location), location)
	}

	require.NoError(t, n.process.Signal(syscall.SIGTERM))
	eventually(t, func(c *assert.CollectT) {
		assert.True(c, service.IsUnavailable(p.Get(t.Context(), "/checked/price.json", nil)))
	})
	assert.Equal(t, 70, get("fallback"))
}

func TestAWebSocketIsDialledThroughHTTPClient(t *testing.T) {
	t.Parallel()
	api := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, err := websocket.Accept(w, r, nil); err == nil {
			defer func() { _ = conn.CloseNow() }()
			time.Sleep(1200 * time.Millisecond) // past the service's timeout
			// It fails for an attempt that timed out. The caller checks what arrives.
			_ = wsjson.Write(r.Context(), conn, r.Header.Get("Authorization"))
		}
	}))
	svc, ctx := newPeer(t, api, service.WithBearerToken("k"), service.WithTimeout(time.Second), service.WithMaxRetries(5), service.WithHealthPath("off")), t.Context()
	conn, _, err := websocket.Dial(ctx, strings.Replace(api, "http", "ws", 1)+"/ticks", &websocket.DialOptions{HTTPClient: svc.HTTPClient()})
	require.NoError(t, err)
	defer func() { _ = conn.CloseNow() }()
	var sent string
	require.NoError(t, wsjson.Read(ctx, conn, &sent))
	assert.Equal(t, "Bearer k", sent)
}

func TestAConnectServiceIsCalledThroughHTTPClient(t *testing.T) {
	t.Parallel()
	type text = wrapperspb.StringValue
	const procedure = "/greet.v1.GreetService/Greet"
	server := httptest.NewUnstartedServer(connect.NewUnaryHandler(procedure, func(_ context.Context, r *connect.Request[text]) (*connect.Response[text], error) {
		if r.Msg.GetValue() == "" {
			return nil, connect.NewError(connect.CodeInvalidArgument, io.EOF)
		}
		return connect.NewResponse(wrapperspb.String(r.Msg.GetValue() + " " + r.Header().Get("Authorization"))), nil
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)

	for h2c, options := range map[bool][]connect.ClientOption{false: nil, true: {connect.WithGRPC()}} {
		svc := newPeer(t, server.URL, service.WithBearerToken("k"), service.WithH2C(h2c))
		greeter := connect.NewClient[text, text](svc.HTTPClient(), server.URL+procedure, options...)
		response, err := greeter.CallUnary(t.Context(), connect.NewRequest(wrapperspb.String("Ada")))
		require.NoError(t, err)
		assert.Equal(t, "Ada Bearer k", response.Msg.GetValue())
		_, err = greeter.CallUnary(t.Context(), connect.NewRequest(new(text)))
		assert.Equal(t, connect.CodeInvalidArgument, connect.CodeOf(err))
	}
}
