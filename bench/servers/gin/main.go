// Gin is the usual stack: Gin, resty, gobreaker, otelhttp, client_golang and zap.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/go-resty/resty/v2"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/trace"

	"github.com/zero/zero/bench/internal/payload"
	"github.com/zero/zero/bench/internal/peer"
)

type server struct {
	peer.Settings
	*peer.Stack
	client *resty.Client
}

func main() {
	// Traces are begun and forwarded, and no span is recorded. zero begins none unless it exports spans.
	otel.SetTracerProvider(trace.NewTracerProvider(trace.WithSampler(trace.NeverSample())))
	otel.SetTextMapPropagator(propagation.TraceContext{})

	s := &server{Settings: peer.ReadSettings(), Stack: peer.NewStack(os.Stdout)}
	s.client = resty.NewWithClient(&http.Client{Transport: otelhttp.NewTransport(s.Transport()), Timeout: peer.Timeout}).
		SetBaseURL(s.BaseURL).SetHeader("X-Api-Key", s.APIKey).SetRetryCount(2)

	gin.SetMode(gin.ReleaseMode)
	router := gin.New()
	router.Use(s.observe, gin.Recovery())
	router.GET("/json", hello)
	router.GET("/call", s.call)
	router.POST("/post", s.post)
	for _, path := range []string{"/do", "/client", "/download"} {
		router.GET(path, s.relay)
	}
	router.GET("/metrics", gin.WrapH(promhttp.Handler()))
	if s.StaticDir != "" {
		router.Static("/assets", s.StaticDir+"/assets")
	}
	for i := range s.ExtraRoutes {
		router.GET(fmt.Sprintf("/resource%d/:id", i), hello)
	}
	log.Fatal(http.ListenAndServe(s.Addr, otelhttp.NewHandler(router, "request")))
}

func (s *server) observe(c *gin.Context) {
	start := time.Now()
	c.Next()
	s.Served(c.Request.Method, c.FullPath(), c.Request.URL.Path, c.Writer.Status(), start)
}

func hello(c *gin.Context) { c.JSON(http.StatusOK, payload.Wrap(payload.Hello())) }

func (s *server) call(c *gin.Context) {
	var keys payload.KeySet
	if _, ok := s.send(c, http.MethodGet, s.Document, s.client.R().SetResult(&keys)); ok {
		c.JSON(http.StatusOK, payload.Wrap(keys))
	}
}

func (s *server) post(c *gin.Context) {
	var order payload.Order
	if c.BindJSON(&order) != nil {
		return
	}
	var receipt payload.Receipt
	if _, ok := s.send(c, http.MethodPost, "/orders", s.client.R().SetBody(&order).SetResult(&receipt)); ok {
		c.JSON(http.StatusOK, payload.Wrap(receipt))
	}
}

func (s *server) relay(c *gin.Context) {
	if response, ok := s.send(c, http.MethodGet, s.Document, s.client.R().SetDoNotParseResponse(true)); ok {
		defer response.RawBody().Close()
		c.Header("Content-Type", response.Header().Get("Content-Type"))
		_, _ = io.Copy(c.Writer, response.RawBody()) // the client sees a cut body
	}
}

// send makes a call, and answers c itself if that fails.
func (s *server) send(c *gin.Context, method, path string, request *resty.Request) (response *resty.Response, ok bool) {
	err := s.Call(method, path, func() (status int, err error) {
		if response, err = request.SetContext(c.Request.Context()).Execute(method, path); err != nil {
			return 0, err
		}
		return response.StatusCode(), nil
	})
	if err != nil {
		c.JSON(peer.Failure(err))
	}
	return response, err == nil
}
