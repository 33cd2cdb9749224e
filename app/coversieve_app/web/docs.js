// The API's reference. Its examples are sent to wherever this page came from, sub-path included.

const reply = await fetch("openapi.json");
const servers = [{ url: new URL(".", location.href).href.replace(/\/$/, "") }];
SwaggerUIBundle({ dom_id: "#docs", spec: { ...(await reply.json()), servers }, deepLinking: true });
