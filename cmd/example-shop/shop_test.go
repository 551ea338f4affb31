package main

import (
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zero/zero/zerotest"
)

// A testShop is the real shop on SQLite, with fakes for the other services.
type testShop struct {
	*zerotest.App
	*shop
	t                             *testing.T
	issuer                        *zerotest.Issuer
	catalogue, payments, shipping *zerotest.Service
}

func startShop(t *testing.T) *testShop {
	t.Parallel()
	s := &testShop{t: t, issuer: zerotest.NewIssuer(t), catalogue: zerotest.NewService(t), payments: zerotest.NewService(t), shipping: zerotest.NewService(t)}
	s.catalogue.On("GET /products", zerotest.Reply{Body: []Product{{"tea", 450}}})
	s.payments.On("POST /charges", zerotest.Reply{})
	s.shipping.On("POST /parcels", zerotest.Reply{})
	s.App = zerotest.NewApp(t, s.issuer.Settings(map[string]string{
		"APP_NAME":              "shop",
		"SQLITE_PATH":           filepath.Join(t.TempDir(), "app.db"),
		"FILE_STORE_ROOT":       t.TempDir(),
		"SERVICE_CATALOGUE_URL": s.catalogue.URL,
		"SERVICE_PAYMENTS_URL":  s.payments.URL,
		"SERVICE_SHIPPING_URL":  s.shipping.URL,
		"WEBHOOK_SECRET":        "secret",
	}))
	var err error
	if s.shop, err = newShop(s.App.App); err != nil {
		t.Fatal(err)
	}
	s.Start()
	return s
}

func (s *testShop) as(customer string) zerotest.CallOption {
	return zerotest.Bearer(s.issuer.Token(map[string]any{"sub": customer, "scope": "orders:read orders:write"}))
}

const twoTeas = `{"sku":"tea","quantity":2}`

func (s *testShop) post(body string, caller zerotest.CallOption) *zerotest.Result {
	return s.Call("POST", "/orders", body, caller, zerotest.Header("Idempotency-Key", "first"), zerotest.Header("Content-Type", "application/json"))
}

// orderUntil orders two teas as ann, and waits for the order to have status.
func (s *testShop) orderUntil(status string) (order Order) {
	s.t.Helper()
	s.post(twoTeas, s.as("ann")).Data(&order)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		s.Call("GET", "/orders/"+order.ID, nil, s.as("ann")).Data(&order)
		if order.Status == status {
			return order
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("the order is %s, want %s", order.Status, status)
		}
	}
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func keysSentTo(fake *zerotest.Service) string {
	var keys []string
	for _, request := range fake.Requests() {
		keys = append(keys, request.Header.Get("Idempotency-Key"))
	}
	return strings.Join(keys, " ")
}

func TestAnOrderIsChargedInvoicedAndShipped(t *testing.T) {
	s := startShop(t)
	s.payments.On("POST /charges", zerotest.Reply{Status: http.StatusInternalServerError}, zerotest.Reply{})

	order := s.orderUntil("shipped")

	expect(t, "keys of the failed charge and its retry", keysSentTo(s.payments), "charge-"+order.ID+" charge-"+order.ID)
	expect(t, "keys of parcels", keysSentTo(s.shipping), "ship-"+order.ID)
	expect(t, "invoice", s.Call("GET", "/orders/"+order.ID+"/invoice", nil, s.as("ann")).Body, "Order "+order.ID+"\n2 x tea\nPaid: 900 cents\n")
}

func TestADeclinedOrderIsNotShipped(t *testing.T) {
	s := startShop(t)
	s.payments.On("POST /charges", zerotest.Reply{Status: http.StatusPaymentRequired})

	order := s.orderUntil("declined")

	expect(t, "parcels", len(s.shipping.Requests()), 0)
	expect(t, "invoice", s.Call("GET", "/orders/"+order.ID+"/invoice", nil, s.as("ann")).Status, http.StatusNotFound)
}

func TestARepeatedRequestMakesOneOrder(t *testing.T) {
	s := startShop(t)
	expect(t, "the repeat", s.orderUntil("shipped"), s.orderUntil("shipped"))
	expect(t, "charges", len(s.payments.Requests()), 1)
}

func TestARepeatAfterACrashFindsItsOrder(t *testing.T) {
	s := startShop(t)
	// The first request committed, and died before its response was saved.
	if _, err := s.db.ExecContext(t.Context(), "insert into orders values ($1, 'ann', 'tea', 2, 900, 'paid')", orderID("ann", "first")); err != nil {
		t.Fatal(err)
	}

	var order Order
	s.post(twoTeas, s.as("ann")).Data(&order)

	expect(t, "status", order.Status, "paid")
	expect(t, "a second charge", strings.Contains(s.Call("GET", "/metrics", nil, s.as("ann")).Body, `publish_total_count{topic="charge"}`), false)
}

func TestBadOrdersAreRefused(t *testing.T) {
	s := startShop(t)
	reader := zerotest.Bearer(s.issuer.Token(map[string]any{"scope": "orders:read"}))

	expect(t, "no token", s.Call("POST", "/orders", twoTeas).Status, http.StatusUnauthorized)
	expect(t, "no scope", s.post(twoTeas, reader).Status, http.StatusForbidden)
	expect(t, "no quantity", s.post(`{"sku":"tea","quantity":0}`, s.as("ann")).Status, http.StatusUnprocessableEntity)
	expect(t, "no such product", s.post(`{"sku":"gin","quantity":1}`, s.as("bob")).Status, http.StatusUnprocessableEntity)
}

func TestCustomersSeeOnlyTheirOwnOrders(t *testing.T) {
	s := startShop(t)
	order := s.orderUntil("shipped")

	expect(t, "order", s.Call("GET", "/orders/"+order.ID, nil, s.as("bob")).Status, http.StatusNotFound)
	expect(t, "invoice", s.Call("GET", "/orders/"+order.ID+"/invoice", nil, s.as("bob")).Status, http.StatusNotFound)
}

func TestTheWebhookNeedsItsSignature(t *testing.T) {
	s := startShop(t)
	event := fmt.Appendf(nil, `{"order":%q}`, s.orderUntil("shipped").ID)
	signedWith := func(secret string) int {
		return s.Call("POST", "/webhooks/delivered", event, zerotest.Header("Content-Type", "application/json"), zerotest.Header("X-Signature", sign(secret, event))).Status
	}

	expect(t, "a wrong signature", signedWith("other"), http.StatusUnauthorized)
	s.orderUntil("shipped")
	expect(t, "the right one", signedWith("secret"), http.StatusOK)
	s.orderUntil("delivered")
}

func TestTheCatalogueHasAFallbackAndACache(t *testing.T) {
	s := startShop(t)
	down := zerotest.Reply{Status: http.StatusServiceUnavailable}
	s.catalogue.On("GET /products", down, down, zerotest.Reply{Body: []Product{{"tea", 450}}}, down)
	list := func() string {
		var products []Product
		s.Call("GET", "/products", nil).Data(&products)
		return fmt.Sprint(products)
	}

	expect(t, "while it is down", list(), fmt.Sprint(staples))
	expect(t, "an order with no price", s.post(twoTeas, s.as("ann")).Status, http.StatusBadGateway)
	expect(t, "once it is up", list(), "[{tea 450}]")
	expect(t, "from the cache", list(), "[{tea 450}]")
}

func TestTheNightlyReportHasTheTotals(t *testing.T) {
	s := startShop(t)
	s.orderUntil("shipped")

	if err := s.RunJob("report"); err != nil {
		t.Fatal(err)
	}

	var reports string
	for info, err := range s.files.List(t.Context(), "reports/") {
		if err != nil {
			t.Fatal(err)
		}
		report, err := fs.ReadFile(s.files.FS(t.Context()), info.Name)
		if err != nil {
			t.Fatal(err)
		}
		reports += string(report)
	}
	expect(t, "reports", reports, "status,orders,cents\nshipped,1,900\n")
}
