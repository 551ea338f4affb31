package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"time"
)

const (
	blockSize      = 1_000_000
	blocksInUpload = 1000
)

// An encoding wraps a file as a request's body.
type encoding func(file io.Reader) (contentType string, body io.Reader)

func rawBody(file io.Reader) (string, io.Reader) { return "application/octet-stream", file }

func multipartBody(file io.Reader) (string, io.Reader) {
	const boundary = "7d0c5a1e9b3f48c2a6e4d8f1b5c39e07"
	return "multipart/form-data; boundary=" + boundary, io.MultiReader(
		strings.NewReader("--"+boundary+"\r\nContent-Disposition: form-data; name=\"file\"; filename=\"upload.bin\"\r\n\r\n"),
		file, strings.NewReader("\r\n--"+boundary+"--\r\n"))
}

// measureUpload fails unless the app saw every byte and left no temporary file.
func measureUpload(path string, encode encoding) func(context.Context, *trial) ([]reading, error) {
	return func(ctx context.Context, t *trial) ([]reading, error) {
		blocks := 1
		if t.on {
			blocks = blocksInUpload
		}
		file, checksum := randomFile(blocks)
		contentType, body := encode(file)
		start := time.Now()
		response, err := upload(ctx, t.app.URL(path), contentType, body)
		took := time.Since(start)
		if err != nil {
			return nil, err
		}
		if want := fmt.Sprint(blocks*blockSize, checksum); string(response) != want {
			return nil, fmt.Errorf("the response is %q, not the size and checksum %q", response, want)
		}

		_, peak, residentErr := t.app.Resident()
		_, exitErr := t.app.Terminate()
		left, err := os.ReadDir(t.tempDir)
		if len(left) > 0 {
			err = fmt.Errorf("the temporary file %s was left", left[0].Name())
		}
		readings := []reading{peakMemory(peak)}
		if t.on {
			readings = append(readings, reading{"MB/s", 0, blocksInUpload * blockSize / 1e6 / took.Seconds()})
		}
		return readings, errors.Join(residentErr, exitErr, err)
	}
}

// randomFile repeats one block, so that making the file does not set the pace.
func randomFile(blocks int) (file io.Reader, checksum uint32) {
	block := make([]byte, blockSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(block) // never fails
	parts := make([]io.Reader, blocks)
	for i := range parts {
		parts[i], checksum = bytes.NewReader(block), crc32.Update(checksum, crc32.IEEETable, block)
	}
	return io.MultiReader(parts...), checksum
}

func upload(ctx context.Context, url, contentType string, body io.Reader) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", contentType)
	client := http.Client{Timeout: 5 * time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}
