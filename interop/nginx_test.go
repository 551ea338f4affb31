package interop

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/certs/certtest"
	"github.com/zero/zero/internal/testport"
	"github.com/zero/zero/service"
	"github.com/zero/zero/zerotest"
)

const nginxConfig = `
daemon off;
user root; # lets root's workers read the test's directory; ignored for anyone else
pid nginx.pid;
error_log stderr warn;
events {}
http {
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	log_format calls '$request_method $arg_id';
	access_log calls.log calls;
	default_type application/json;
	server {
		listen %s %s;
		%s
	}
}`

type nginx struct {
	dir, address, flags string
	process             *os.Process
}

// startNginx runs one server block, whose listen directive ends in flags.
func startNginx(t *testing.T, flags, server string) *nginx {
	n := &nginx{dir: t.TempDir(), address: testport.Address(t), flags: flags}
	cmd := exec.CommandContext(t.Context(), program(t, "nginx", "nginx"), "-e", "stderr", "-p", n.dir, "-c", n.configure(t, server))
	start(t, cmd)
	n.process = cmd.Process
	awaitPort(t, n.address)
	return n
}

func (n *nginx) configure(t *testing.T, server string) (path string) {
	return writeFile(t, n.dir, "nginx.conf", fmt.Sprintf(nginxConfig, n.address, n.flags, server))
}

func (n *nginx) reload(t *testing.T, server string) {
	n.configure(t, server)
	require.NoError(t, n.process.Signal(syscall.SIGHUP))
}

// An nginxEcho is nginx's account of a request.
type nginxEcho struct {
	ID, Protocol, Client string
	Generation           int
}

// A downstream is an nginx that asks for a client certificate if it speaks TLS, and a client of it.
type downstream struct {
	*nginx
	peer
	url, protocol, commonName string
	ca                        *certtest.CA
	config                    func(generation int) string
}

func forEachProtocol(t *testing.T, test func(*testing.T, downstream)) {
	for name, kind := range map[string]struct{ flags, scheme, protocol, commonName string }{
		"HTTP1":     {"", "http", "HTTP/1.1", ""},
		"HTTP1+TLS": {"ssl", "https", "HTTP/1.1", "CN=shop"},
		"HTTP2":     {"ssl http2", "https", "HTTP/2.0", "CN=shop"},
	} {
		t.Run(name, func(t *testing.T) {
			d := downstream{ca: certtest.NewCA(t), protocol: kind.protocol, commonName: kind.commonName}
			theirs, ours := d.ca.Issue(t, "nginx"), d.ca.Issue(t, "shop")
			d.config = func(generation int) string {
				return fmt.Sprintf(`
					ssl_protocols TLSv1.2 TLSv1.3; ssl_certificate %s; ssl_certificate_key %s; ssl_client_certificate %s; ssl_verify_client %s;
					keepalive_requests 200; client_max_body_size 1k;
					location /files/ { alias ./; gzip on; gzip_types *; }
					location / { return 200 '{"id":"$arg_id","protocol":"$server_protocol","client":"$ssl_client_s_dn","generation":%d}'; }`,
					theirs.CertFile, theirs.KeyFile, d.ca.File, map[string]string{"http": "off", "https": "on"}[kind.scheme], generation)
			}
			d.nginx = startNginx(t, kind.flags, d.config(0))
			d.url = kind.scheme + "://" + d.address
			options := []service.Option{service.WithMaxRetries(2), service.WithRetryBase(time.Millisecond), service.WithBreakerThreshold(0)}
			if kind.scheme == "https" {
				options = append(options, service.WithCAFile(d.ca.File), service.WithClientCertificate(ours.CertFile, ours.KeyFile))
			}
			d.peer = newPeer(t, d.url, options...)
			test(t, d)
		})
	}
}

func TestNginxAsADownstream(t *testing.T) {
	t.Parallel()
	forEachProtocol(t, func(t *testing.T, d downstream) {
		ctx := t.Context()
		var got nginxEcho
		require.NoError(t, d.Get(ctx, "/?id=1", &got))
		assert.Equal(t, nginxEcho{ID: "1", Protocol: d.protocol, Client: d.commonName}, got)
		dials := d.count(t, "dials_total")

		numbers := make([]int, 100_000)
		for i := range numbers {
			numbers[i] = i
		}
		encoded, err := json.Marshal(numbers)
		require.NoError(t, err)
		writeFile(t, d.dir, "numbers.json", string(encoded))
		var decoded []int
		require.NoError(t, d.Get(ctx, "/files/numbers.json", &decoded))
		assert.Equal(t, numbers, decoded)
		stream, err := d.Do(ctx, http.MethodGet, "/files/numbers.json", nil)
		require.NoError(t, err)
		assert.True(t, stream.Uncompressed, "nginx gzipped it")
		assert.Equal(t, string(encoded), readBody(t, stream))

		require.ErrorIs(t, d.Get(ctx, "/files/missing.json", &decoded), service.ErrEntityNotFound)
		assert.Equal(t, dials, d.count(t, "dials_total"), "the first call's connection carries them all")
		// nginx answers before it has read the body.
		requireStatus(t, d.Post(ctx, "/", strings.Repeat("x", 8<<20), nil), http.StatusRequestEntityTooLarge)

		if d.commonName != "" {
			requireStatus(t, newPeer(t, d.url, service.WithCAFile(d.ca.File)).Get(ctx, "/", nil), http.StatusBadRequest)
			stranger := newPeer(t, d.url, service.WithMaxRetries(2))
			require.ErrorContains(t, stranger.Get(ctx, "/", nil), "certificate")
			assert.Zero(t, stranger.count(t, "retries_total"))
		}
	})
}

// nginx closes idle connections as it reloads, so a POST can meet a closing one. It may fail, but is never repeated.
func TestNginxReloadsFailNoGETAndRepeatNoPOST(t *testing.T) {
	t.Parallel()
	forEachProtocol(t, func(t *testing.T, d downstream) {
		const callers, reloads = 8, 5
		var (
			lastID, generation, failedPosts atomic.Int64
			answeredPosts                   [callers][]string
			done                            atomic.Bool
			load                            sync.WaitGroup
		)
		for caller := range callers {
			load.Go(func() {
				for !done.Load() && !t.Failed() {
					var read, written nginxEcho
					id := strconv.FormatInt(lastID.Add(1), 10)
					assert.NoError(t, d.Get(t.Context(), "/?id="+id, &read))
					assert.Equal(t, id, read.ID)
					generation.Store(int64(read.Generation))
					if d.Post(t.Context(), "/?id="+id, id, &written) != nil {
						failedPosts.Add(1)
						continue
					}
					assert.Equal(t, id, written.ID)
					answeredPosts[caller] = append(answeredPosts[caller], id)
				}
			})
		}
		stop := func() { done.Store(true); load.Wait() }
		defer stop()
		for next := int64(1); next <= reloads; next++ {
			goal := lastID.Load() + 500
			d.reload(t, d.config(int(next)))
			eventually(t, func(c *assert.CollectT) {
				assert.Equal(c, next, generation.Load())
				assert.Greater(c, lastID.Load(), goal)
			})
		}
		stop()

		eventually(t, func(c *assert.CollectT) {
			logged := map[string]int{}
			for line := range strings.Lines(readFile(t, filepath.Join(d.dir, "calls.log"))) {
				if id, isPost := strings.CutPrefix(strings.TrimSpace(line), "POST "); isPost {
					logged[id]++
					require.Equal(c, 1, logged[id], "deliveries of POST %s", id)
				}
			}
			for _, id := range slices.Concat(answeredPosts[:]...) {
				require.Equal(c, 1, logged[id], "deliveries of POST %s", id)
			}
		})
		t.Logf("%d of %d POSTs failed; %d retries", failedPosts.Load(), lastID.Load(), d.count(t, "retries_total"))
		assert.Less(t, failedPosts.Load(), lastID.Load()/20)
	})
}

// startFrontProxy puts nginx before app, and returns nginx's address.
func startFrontProxy(t *testing.T, app *zerotest.App) string {
	return startNginx(t, "", `location / {
		proxy_pass `+serve(t, app)+`;
		proxy_http_version 1.1;
		client_max_body_size 8m;
		proxy_set_header Host $http_host;
		proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
		proxy_set_header Upgrade $http_upgrade;
		proxy_set_header Connection $http_connection;
	}`).address
}

func TestNginxInFrontLeavesEachClientItsOwnQuota(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		trusted      string
		secondClient int
	}{
		"trusted":     {"127.0.0.1", http.StatusOK},
		"not trusted": {"", http.StatusTooManyRequests},
	} {
		t.Run(name, func(t *testing.T) {
			app := zerotest.NewApp(t, map[string]string{"RATE_LIMIT_ENABLE": "true", "RATE_LIMIT_MAX": "1", "RATE_LIMIT_WINDOW": "3600", "RATE_LIMIT_TRUSTED_PROXIES": test.trusted})
			app.Get("/", func(ctx *zero.Context) error { return ctx.JSON("hello") })
			front := startFrontProxy(t, app)
			statusFrom := func(address string, header http.Header) int {
				dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(address)}}
				client := http.Client{Transport: &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}}
				response, err := client.Do(&http.Request{URL: &url.URL{Scheme: "http", Host: front}, Header: header})
				require.NoError(t, err)
				readBody(t, response)
				return response.StatusCode
			}
			assert.Equal(t, http.StatusOK, statusFrom("127.0.0.2", nil))
			assert.Equal(t, http.StatusTooManyRequests, statusFrom("127.0.0.2", nil))
			assert.Equal(t, http.StatusTooManyRequests, statusFrom("127.0.0.2", http.Header{"X-Forwarded-For": {"127.0.0.9"}}), "a client's own header earns no quota")
			assert.Equal(t, test.secondClient, statusFrom("127.0.0.3", nil))
		})
	}
}

func TestNginxInFrontPassesABodyAsLargeAsTheAppAllows(t *testing.T) {
	t.Parallel()
	app := zerotest.NewApp(t, nil)
	app.Post("/", func(ctx *zero.Context) error {
		var text string
		if err := ctx.Bind(&text); err != nil {
			return err
		}
		return ctx.JSON(len(text))
	})
	const size = 8<<20 - 16
	var got int
	require.NoError(t, newPeer(t, "http://"+startFrontProxy(t, app)).Post(t.Context(), "/", strings.Repeat("x", size), service.Data(&got)))
	assert.Equal(t, size, got)
}

func TestNginxInFrontPassesEventsAndWebSockets(t *testing.T) {
	t.Parallel()
	app := zerotest.NewApp(t, nil)
	app.Events("/events", func(ctx *zero.Context, stream *zero.EventStream) error {
		err := stream.Send(zero.Event{Data: ctx.CorrelationID()})
		<-ctx.Done()
		return err
	})
	app.WebSocket("/socket", func(ctx *zero.Context, conn *websocket.Conn) error {
		return conn.Write(ctx, websocket.MessageText, []byte("hello"))
	})
	front := "http://" + startFrontProxy(t, app)

	events, err := newPeer(t, front).Do(service.WithCorrelationID(t.Context(), "order-7"), http.MethodGet, "/events", nil)
	require.NoError(t, err)
	defer events.Body.Close()
	line, err := bufio.NewReader(events.Body).ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, "data: order-7\n", line, "nginx holds no event back")

	conn, _, err := websocket.Dial(t.Context(), front+"/socket", &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {front}}})
	require.NoError(t, err)
	_, message, err := conn.Read(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "hello", string(message))
	_, _, err = conn.Read(t.Context())
	assert.Equal(t, websocket.StatusNormalClosure, websocket.CloseStatus(err))
}
