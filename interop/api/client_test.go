package api

import (
	"net/http/httptest"
	"testing"

	"github.com/oapi-codegen/nullable"
	"github.com/stretchr/testify/require"

	"github.com/zero/zero/interop/api/shop"
	"github.com/zero/zero/interop/api/shopclient"
	"github.com/zero/zero/zerotest"
)

func TestAGeneratedClientWorksThroughHTTPClient(t *testing.T) {
	app := zerotest.NewApp(t, map[string]string{"AUTH_MODE": "APIKey", "AUTH_API_KEYS": "key"})
	shop.AddRoutes(app.App)
	server := httptest.NewServer(app)
	defer server.Close()
	caller := zerotest.NewApp(t, map[string]string{"SERVICE_SHOP_API_KEY": "key"})
	require.NoError(t, caller.AddHTTPService("shop", server.URL))
	client, err := shopclient.NewClientWithResponses(server.URL, shopclient.WithHTTPClient(caller.GetService("shop").HTTPClient()))
	require.NoError(t, err)

	order := shopclient.OrderInput{Email: "a@example.com", Lines: []shopclient.Line{{Sku: "A", Qty: 2}}, Note: nullable.NewNullNullable[string]()}
	created, err := client.CreateOrderWithResponse(t.Context(), "main", &shopclient.CreateOrderParams{DryRun: new(true)}, order)
	require.NoError(t, err)
	require.NotNil(t, created.JSON201, "%s", created.Body)
	require.Equal(t, order.Lines, created.JSON201.Data.Lines)
	require.Equal(t, shopclient.OrderStateNew, created.JSON201.Data.State)

	order.Lines[0].Qty = 100
	refused, err := client.CreateOrderWithResponse(t.Context(), "main", nil, order)
	require.NoError(t, err)
	require.Equal(t, []shopclient.FieldError{{Field: "lines[0].qty", Message: "must be at most 99"}}, *refused.JSON422.Fields)

	states := []shopclient.ListOrdersParamsState{"new", "paid"}
	listed, err := client.ListOrdersWithResponse(t.Context(), "main", &shopclient.ListOrdersParams{Limit: new(int64(2)), State: &states, Session: new("abc")})
	require.NoError(t, err)
	require.Len(t, *listed.JSON200, 2)

	patched, err := client.PatchOrderWithResponse(t.Context(), "main", 1, shopclient.OrderPatch{Note: nullable.NewNullableWithValue("hi")})
	require.NoError(t, err)
	require.Equal(t, "hi", patched.JSON200.Data.Note.MustGet())
	require.Len(t, patched.JSON200.Data.Lines, 1)

	missing, err := client.DeleteOrderWithResponse(t.Context(), "main", 2)
	require.NoError(t, err)
	require.Equal(t, "no such order", missing.JSON404.Error)
}
