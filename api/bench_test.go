package api_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/zero/zero"
	"github.com/zero/zero/api"
	"github.com/zero/zero/config"
)

func BenchmarkPost(b *testing.B) {
	type item struct {
		SKU   string   `json:"sku" minLength:"1"`
		Title string   `json:"title" maxLength:"100"`
		Qty   int      `json:"quantity" minimum:"1" maximum:"99"`
		Price float64  `json:"price" minimum:"0"`
		Tags  []string `json:"tags" maxItems:"5"`
	}
	type cart struct {
		Email string `json:"email" format:"email"`
		Items []item `json:"items" minItems:"1"`
	}
	app, err := zero.New(zero.WithConfig(config.FromMap(nil)), zero.WithLogOutput(io.Discard))
	if err != nil {
		b.Fatal(err)
	}
	defer app.Close(b.Context())
	api.Post(app, "/typed", func(_ *zero.Context, in body[cart]) (int, error) { return len(in.Body.Items), nil })
	app.Post("/plain", func(ctx *zero.Context) error {
		var in cart
		if err := ctx.Bind(&in); err != nil {
			return err
		}
		return ctx.JSON(len(in.Items))
	})
	const one = `{"sku":"SKU-000001","title":"Stainless steel bottle, 750 ml, blue","quantity":2,"price":19.99,"tags":["kitchen","outdoor"]}`
	sent := []byte(`{"email":"zoe@example.com","items":[` + strings.Repeat(one+",", 15) + one + "]}")
	for _, route := range []string{"typed", "plain"} {
		b.Run(route, func(b *testing.B) {
			b.ReportAllocs()
			request := httptest.NewRequest(http.MethodPost, "/"+route, bytes.NewReader(sent))
			for b.Loop() {
				request.Body = io.NopCloser(bytes.NewReader(sent))
				response := httptest.NewRecorder()
				if app.ServeHTTP(response, request); response.Code != http.StatusOK {
					b.Fatal(response.Body)
				}
			}
		})
	}
}
