// An agent on each official Go SDK. It follows sdks.py.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/openai/openai-go/v3"
	"google.golang.org/genai"
)

const question, result = "When can I sail?", "09:00 and 14:30"

var (
	ctx   = context.Background()
	loses = os.Args[2] == "lose"
	port  = map[string]any{"port": map[string]any{"type": "string"}}
	trip  = map[string]any{"type": "object", "properties": port}
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func withAnthropic() string {
	client := anthropic.NewClient()
	request := anthropic.MessageNewParams{
		Model:     "claude-opus-4-6",
		MaxTokens: 99,
		Tools:     []anthropic.ToolUnionParam{anthropic.ToolUnionParamOfTool(anthropic.ToolInputSchemaParam{Properties: port}, "ferries")},
		Messages:  []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(question))},
	}
	for {
		stream, reply := client.Messages.NewStreaming(ctx, request), anthropic.Message{}
		for stream.Next() {
			must(reply.Accumulate(stream.Current()))
		}
		must(stream.Err())
		if reply.Content[0].Type == "text" {
			return reply.Content[0].Text
		}
		next := anthropic.NewToolResultBlock(reply.Content[0].ID, result, false)
		if loses {
			next, loses = anthropic.NewTextBlock("Well?"), false
		}
		request.Messages = append(request.Messages, reply.ToParam(), anthropic.NewUserMessage(next))
	}
}

func withOpenAI() string {
	client := openai.NewClient()
	request := openai.ChatCompletionNewParams{
		Model:    "gpt-4.1",
		Tools:    []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: "ferries", Parameters: trip})},
		Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(question)},
	}
	for {
		stream, whole := client.Chat.Completions.NewStreaming(ctx, request), openai.ChatCompletionAccumulator{}
		for stream.Next() {
			whole.AddChunk(stream.Current())
		}
		must(stream.Err())
		reply := whole.Choices[0].Message
		if len(reply.ToolCalls) == 0 {
			return reply.Content
		}
		next := openai.ToolMessage(result, reply.ToolCalls[0].ID)
		if loses {
			next, loses = openai.UserMessage("Well?"), false
		}
		request.Messages = append(request.Messages, reply.ToParam(), next)
	}
}

func withGemini() string {
	client, err := genai.NewClient(ctx, nil)
	must(err)
	tool := &genai.Tool{FunctionDeclarations: []*genai.FunctionDeclaration{{Name: "ferries", ParametersJsonSchema: trip}}}
	history := genai.Text(question)
	for {
		reply, err := client.Models.GenerateContent(ctx, "gemini-2.5-flash", history, &genai.GenerateContentConfig{Tools: []*genai.Tool{tool}})
		must(err)
		if len(reply.FunctionCalls()) == 0 {
			return reply.Text()
		}
		next := genai.NewContentFromFunctionResponse("ferries", map[string]any{"output": result}, genai.RoleUser)
		if loses {
			next, loses = genai.NewContentFromText("Well?", genai.RoleUser), false
		}
		history = append(history, reply.Candidates[0].Content, next)
	}
}

func main() {
	agents := map[string]func() string{"anthropic": withAnthropic, "chat": withOpenAI, "gemini": withGemini}
	fmt.Fprintln(os.Stderr, agents[os.Args[1]]())
}
