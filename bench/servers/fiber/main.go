// Fiber is Fiber with its own client, gobreaker, client_golang and zap. It has
// no tracing, and a call goes on when its caller leaves.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"time"

	"github.com/gofiber/fiber/v3"
	"github.com/gofiber/fiber/v3/client"
	"github.com/gofiber/fiber/v3/middleware/adaptor"
	"github.com/gofiber/fiber/v3/middleware/recover"
	"github.com/gofiber/fiber/v3/middleware/static"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/valyala/fasthttp"

	"github.com/zero/zero/bench/internal/payload"
	"github.com/zero/zero/bench/internal/peer"
	zerojson "github.com/zero/zero/internal/json"
)

type server struct {
	peer.Settings
	*peer.Stack
	client, streamer *client.Client
}

func main() {
	useZeroJSON := flag.Bool("zero-json", false, "use zero's JSON codec in place of encoding/json")
	flag.Parse()
	marshal, unmarshal := json.Marshal, json.Unmarshal
	if *useZeroJSON {
		marshal = func(v any) ([]byte, error) { return zerojson.Append(nil, v) }
		unmarshal = zerojson.Unmarshal
	}

	s := &server{Settings: peer.ReadSettings(), Stack: peer.NewStack()}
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
	log.Fatal(app.Listen(s.Addr, fiber.ListenConfig{DisableStartupMessage: true}))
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
	reply, err := s.send(method, path, request)
	if err != nil {
		return err
	}
	defer reply.Close()
	var out T
	if err := reply.JSON(&out); err != nil {
		return err
	}
	return c.JSON(payload.Wrap(out))
}

func (s *server) relay(c fiber.Ctx) error {
	reply, err := s.send(fiber.MethodGet, s.Document, s.client.R())
	if err != nil {
		return err
	}
	defer reply.Close()
	c.Set(fiber.HeaderContentType, reply.Header(fiber.HeaderContentType))
	_, err = c.Write(reply.Body())
	return err
}

func (s *server) download(c fiber.Ctx) error {
	reply, err := s.send(fiber.MethodGet, s.Document, s.streamer.R())
	if err != nil {
		return err
	}
	return c.SendStream(stream{reply.BodyStream(), reply}, reply.RawResponse.Header.ContentLength())
}

// A stream releases its reply once Fiber has sent it.
type stream struct {
	io.Reader
	reply *client.Response
}

func (s stream) Close() error { //nolint:unparam // Fiber looks for an io.Closer
	s.reply.Close()
	return nil
}

func (s *server) send(method, path string, request *client.Request) (reply *client.Response, err error) {
	err = s.Call(method, path, func() (status int, err error) {
		if reply, err = request.Custom(path, method); err != nil {
			return 0, err
		}
		return reply.StatusCode(), nil
	})
	return reply, err
}
