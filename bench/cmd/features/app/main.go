// App is the zero app whose features are timed. The environment turns them on.
package main

import (
	"fmt"
	"hash/crc32"
	"io"
	"log"
	"mime/multipart"
	"net/http"

	"github.com/coder/websocket"

	"github.com/zero/zero"
	"github.com/zero/zero/bench/internal/payload"
)

func main() {
	app, err := zero.New()
	if err != nil {
		log.Fatal(err)
	}
	if err := app.AddHTTPService("keys", app.Config.Get("SERVICE_URL")); err != nil {
		log.Fatal(err)
	}
	app.Get("/json", func(ctx *zero.Context) error { return ctx.JSON(payload.Hello()) })
	app.Get("/call", call)
	app.Post("/echo", echoBody)
	app.WebSocket("/echo", echoMessages)
	app.Post("/raw", takeRaw, zero.MaxBodySize(0), zero.Timeout(0))
	app.Post("/multipart", takeMultipart, zero.MaxBodySize(0), zero.Timeout(0))
	if err := app.Run(); err != nil {
		log.Fatal(err)
	}
}

func call(ctx *zero.Context) error {
	var keys payload.KeySet
	if err := ctx.GetService("keys").Get(ctx, "/keys", &keys); err != nil {
		return err
	}
	return ctx.JSON(keys)
}

func echoBody(ctx *zero.Context) error {
	body, err := io.ReadAll(ctx.Request().Body)
	if err != nil {
		return err
	}
	return ctx.Text(string(body))
}

func echoMessages(ctx *zero.Context, conn *websocket.Conn) error {
	for {
		kind, message, err := conn.Read(ctx)
		if err != nil {
			return err
		}
		if err := conn.Write(ctx, kind, message); err != nil {
			return err
		}
	}
}

func takeRaw(ctx *zero.Context) error { return answerChecksum(ctx, ctx.Request().Body) }

func takeMultipart(ctx *zero.Context) error {
	var form struct {
		File *multipart.FileHeader `form:"file"`
	}
	if err := ctx.Bind(&form); err != nil {
		return err
	}
	if form.File == nil {
		return zero.NewError(http.StatusBadRequest, "the form has no file")
	}
	file, err := form.File.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	return answerChecksum(ctx, file)
}

func answerChecksum(ctx *zero.Context, upload io.Reader) error {
	checksum := crc32.NewIEEE()
	size, err := io.Copy(checksum, upload)
	if err != nil {
		return err
	}
	return ctx.Text(fmt.Sprint(size, checksum.Sum32()))
}
