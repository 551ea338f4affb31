// Fiber is Fiber with its own client, gobreaker, client_golang and zap. It has
// no tracing, and a call goes on when its caller leaves.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"runtime"
	"time"

	goccy "github.com/goccy/go-json"
	"github.com/gofiber/fiber/v3"
	"github.com/gofiber/fiber/v3/client"
	"github.com/gofiber/fiber/v3/middleware/adaptor"
	"github.com/gofiber/fiber/v3/middleware/recover"
	"github.com/gofiber/fiber/v3/middleware/static"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/valyala/fasthttp"
	"go.uber.org/zap/zapcore"

	"github.com/zero/zero/bench/internal/payload"
	"github.com/zero/zero/bench/internal/peer"
)

// heapReserve makes collections rarer, as it does in zero.
const heapReserve = 8 << 20

type server struct {
	peer.Settings
	*peer.Stack
	client, streamer *client.Client
}

func main() {
	tuned := flag.Bool("tuned", false, "use goccy/go-json, a buffered log and zero's heap reserve")
	flag.Parse()
	marshal, unmarshal, logOutput := json.Marshal, json.Unmarshal, zapcore.WriteSyncer(os.Stdout)
	if *tuned {
		marshal, unmarshal, logOutput = goccy.Marshal, goccy.Unmarshal, &zapcore.BufferedWriteSyncer{WS: os.Stdout}
		defer runtime.KeepAlive(make([]byte, heapReserve))
	}

	s := &server{Settings: peer.ReadSettings(), Stack: peer.NewStack(logOutput)}
	newClient := func(pool *fasthttp.Client) *client.Client {
		pool.MaxConnsPerHost, pool.TLSConfig, pool.ReadTimeout = peer.PoolSize, s.TLS, peer.Timeout
		return client.NewWithClient(pool).SetBaseURL(s.BaseURL).SetHeader("X-Api-Key", s.APIKey).SetJSONMarshal(marshal).SetJSONUnmarshal(unmarshal)
	}
	s.client = newClient(&fasthttp.Client{})
	s.streamer = newClient(&fasthttp.Client{StreamResponseBody: true, MaxResponseBodySize: 64 << 10}) // longer bodies stream

	app := fiber.New(fiber.Config{JSONEncoder: marshal, JSONDecoder: unmarshal})
	app.Use(s.observe, recover.New())
	app.Get("/json", hello)
	app.Get("/call", s.call)
	app.Post("/post", s.post)
	app.Get("/do", s.relay)
	app.Get("/client", s.relay)
	app.Get("/download", s.download)
	app.Get("/metrics", adaptor.HTTPHandler(promhttp.Handler()))
	if s.StaticDir != "" {
		app.Get("/assets*", static.New(s.StaticDir+"/assets"))
	}
	for i := range s.ExtraRoutes {
		app.Get(fmt.Sprintf("/resource%d/:id", i), hello)
	}
	log.Panic(app.Listen(s.Addr, fiber.ListenConfig{DisableStartupMessage: true}))
}

func (s *server) observe(c fiber.Ctx) error {
	start := time.Now()
	err := c.Next()
	if err != nil {
		status, body := peer.Failure(err)
		err = c.Status(status).JSON(body)
	}
	s.Served(c.Method(), c.Route().Path, c.Path(), c.Response().StatusCode(), start)
	return err
}

func hello(c fiber.Ctx) error { return c.JSON(payload.Wrap(payload.Hello())) }

func (s *server) call(c fiber.Ctx) error {
	return decodeAndAnswer[payload.KeySet](c, s, fiber.MethodGet, s.Document, s.client.R())
}

func (s *server) post(c fiber.Ctx) error {
	var order payload.Order
	if err := c.Bind().JSON(&order); err != nil {
		return err
	}
	return decodeAndAnswer[payload.Receipt](c, s, fiber.MethodPost, "/orders", s.client.R().SetJSON(&order))
}

func decodeAndAnswer[T any](c fiber.Ctx, s *server, method, path string, request *client.Request) error {
	response, err := s.send(method, path, request)
	if err != nil {
		return err
	}
	defer response.Close()
	var out T
	if err := response.JSON(&out); err != nil {
		return err
	}
	return c.JSON(payload.Wrap(out))
}

func (s *server) relay(c fiber.Ctx) error {
	response, err := s.send(fiber.MethodGet, s.Document, s.client.R())
	if err != nil {
		return err
	}
	defer response.Close()
	c.Set(fiber.HeaderContentType, response.Header(fiber.HeaderContentType))
	_, err = c.Write(response.Body())
	return err
}

func (s *server) download(c fiber.Ctx) error {
	response, err := s.send(fiber.MethodGet, s.Document, s.streamer.R())
	if err != nil {
		return err
	}
	return c.SendStream(stream{response.BodyStream(), response}, response.RawResponse.Header.ContentLength())
}

// A stream releases its response once Fiber has sent it.
type stream struct {
	io.Reader
	response *client.Response
}

func (s stream) Close() error { //nolint:unparam // Fiber looks for an io.Closer
	s.response.Close()
	return nil
}

func (s *server) send(method, path string, request *client.Request) (response *client.Response, err error) {
	err = s.Call(method, path, func() (status int, err error) {
		if response, err = request.Custom(path, method); err != nil {
			return 0, err
		}
		return response.StatusCode(), nil
	})
	return response, err
}
