"""`byre mcp`: the operations that agents may use, as MCP tools."""
