package service_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	"github.com/zero/zero/service"
)

// A client needs no App.
func Example() {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /users/7", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"name":"Ada"}`) })
	server := httptest.NewServer(routes)
	defer server.Close()

	users, err := service.New("users", server.URL, service.WithTimeout(2*time.Second), service.WithMaxRetries(3))
	if err != nil {
		log.Panic(err)
	}
	defer users.Close()

	for _, id := range []string{"7", "8"} {
		var user struct{ Name string }
		switch err := users.Get(context.Background(), "/users/{id}", &user, service.Param("id", id)); {
		case errors.Is(err, service.ErrEntityNotFound):
			fmt.Println(id, "is nobody")
		case err != nil:
			log.Panic(err)
		default:
			fmt.Println(id, "is", user.Name)
		}
	}
	// Output:
	// 7 is Ada
	// 8 is nobody
}

// serviceThat starts a server that runs handler, and a client of it.
func serviceThat(handler http.HandlerFunc, options ...service.Option) (svc *service.Client, stop func()) {
	server := httptest.NewServer(handler)
	svc, err := service.New("example", server.URL, options...)
	if err != nil {
		log.Panic(err)
	}
	return svc, func() { svc.Close(); server.Close() }
}

func ExampleData() {
	svc, stop := serviceThat(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"data":["red","green"]}`) })
	defer stop()

	var colours []string
	if err := svc.Get(context.Background(), "/colours", service.Data(&colours)); err != nil {
		log.Panic(err)
	}
	fmt.Println(colours)
	// Output: [red green]
}

func ExampleClient_Do() {
	svc, stop := serviceThat(func(w http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprintf(w, "stored %d bytes of %s", size, r.Header.Get("Content-Type"))
	})
	defer stop()

	response, err := svc.Do(context.Background(), http.MethodPut, "/report", strings.NewReader("a,b\n1,2\n"), service.Header("Content-Type", "text/csv"))
	if err != nil {
		log.Panic(err)
	}
	defer response.Body.Close()
	fmt.Println(response.Status) // a status is not an error
	if _, err := io.Copy(os.Stdout, response.Body); err != nil {
		log.Panic(err)
	}
	// Output:
	// 200 OK
	// stored 8 bytes of text/csv
}

func ExampleClient_HTTPClient() {
	svc, stop := serviceThat(func(_ http.ResponseWriter, r *http.Request) {
		fmt.Println("the server sees the key", r.Header.Get("X-Api-Key"))
	}, service.WithAPIKey("k-123"), service.WithRateLimit(1))
	defer stop()

	sdk := svc.HTTPClient() // give this to a generated client
	for range 2 {
		if response, err := sdk.Get("/v1/charges"); err == nil {
			response.Body.Close()
		} else {
			fmt.Println("rate limited:", errors.Is(err, service.ErrRateLimited))
		}
	}
	// Output:
	// the server sees the key k-123
	// rate limited: true
}
