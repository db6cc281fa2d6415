// A small WebGL viewer for the report's meshes: parallel projection, one light, a see-through retina.
"use strict";

const VERTEX_SHADER = `#version 300 es
in vec3 position, normal;
uniform mat3 rotation;
uniform vec3 middle, stretch, zoom;
out vec3 place, facing;
void main() {
  place = position;
  facing = rotation * (normal / stretch);
  gl_Position = vec4(rotation * ((position - middle) * stretch) * zoom, 1);
}`;

const FRAGMENT_SHADER = `#version 300 es
precision highp float;
in vec3 place, facing;
uniform sampler2D picture;
uniform vec4 colour;
uniform vec2 field, sectionSpan;
uniform float cutAt;
uniform int paint; // 0 a colour, 1 the en-face picture, 2 the B-scan
out vec4 pixel;
void main() {
  float across = place.x / field.x + 0.5;
  if (paint == 2) {
    pixel = texture(picture, vec2(across, (place.z - sectionSpan.x) / (sectionSpan.y - sectionSpan.x)));
    if (pixel.a < 0.5) discard;
    pixel.a = 1.0;
    return;
  }
  if (place.y < cutAt) discard;
  vec3 surface = paint == 1 ? texture(picture, vec2(across, 0.5 - place.y / field.y)).rgb : colour.rgb;
  pixel = vec4(surface * (0.36 + 0.72 * max(dot(normalize(facing), vec3(-0.35, 0.5, 0.79)), 0.0)), colour.a);
}`;

async function loadPicture(url) {
  const picture = Object.assign(new Image(), { src: url });
  await picture.decode();
  return picture;
}

// Undoes pack_meshes: base64, deflate, bytes sorted by significance, differences between rows of three.
async function unpack(text) {
  const packed = new Blob([Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))]);
  const bytes = new Uint8Array(await new Response(packed.stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer());
  const count = bytes.length / 4, values = new Int32Array(count);
  for (let i = 0; i < count; i++) {
    const step = bytes[i] | (bytes[count + i] << 8) | (bytes[2 * count + i] << 16) | (bytes[3 * count + i] << 24);
    values[i] = step + (i >= 3 ? values[i - 3] : 0);
  }
  return values;
}

function vertexNormals(positions, faces) {
  const normals = new Float32Array(positions.length);
  for (let face = 0; face < faces.length; face += 3) {
    const a = 3 * faces[face], b = 3 * faces[face + 1], c = 3 * faces[face + 2];
    for (let axis = 0; axis < 3; axis++) {
      const u = (axis + 1) % 3, v = (axis + 2) % 3;
      const area = (positions[b + u] - positions[a + u]) * (positions[c + v] - positions[a + v])
        - (positions[b + v] - positions[a + v]) * (positions[c + u] - positions[a + u]);
      normals[a + axis] += area;
      normals[b + axis] += area;
      normals[c + axis] += area;
    }
  }
  return normals;
}

// Resolves to null where the browser has no WebGL. `labels` name the top, right, bottom and left of the field.
async function createViewer(canvas, labels, { model, colours }) {
  const gl = canvas.getContext("webgl2", { alpha: false, preserveDrawingBuffer: true }); // kept for printing
  if (!gl) return null;
  const program = gl.createProgram();
  for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX_SHADER], [gl.FRAGMENT_SHADER, FRAGMENT_SHADER]]) {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  gl.useProgram(program);
  const uniform = (name) => gl.getUniformLocation(program, name);

  function createShape(positions, faces) {
    const array = gl.createVertexArray();
    gl.bindVertexArray(array);
    for (const [name, values] of [["position", positions], ["normal", vertexNormals(positions, faces)]]) {
      gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
      gl.bufferData(gl.ARRAY_BUFFER, values, gl.STATIC_DRAW);
      gl.enableVertexAttribArray(gl.getAttribLocation(program, name));
      gl.vertexAttribPointer(gl.getAttribLocation(program, name), 3, gl.FLOAT, false, 0, 0);
    }
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, gl.createBuffer());
    gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, faces, gl.STATIC_DRAW);
    return { array, count: faces.length };
  }

  function fillTexture(texture, picture) {
    gl.bindTexture(gl.TEXTURE_2D, texture);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, picture);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
    for (const wrap of [gl.TEXTURE_WRAP_S, gl.TEXTURE_WRAP_T]) gl.texParameteri(gl.TEXTURE_2D, wrap, gl.CLAMP_TO_EDGE);
    return texture;
  }

  const shapes = {};
  let lowest = Infinity, highest = -Infinity;
  for (const [name, mesh] of Object.entries(model.meshes)) {
    const positions = Float32Array.from(await unpack(mesh.vertices), (halfMicrons) => halfMicrons / 2000);
    shapes[name] = createShape(positions, await unpack(mesh.faces));
    for (let z = 2; z < positions.length; z += 3) [lowest, highest] = [Math.min(lowest, positions[z]), Math.max(highest, positions[z])];
  }
  const enface = fillTexture(gl.createTexture(), await loadPicture(model.texture)), sectionTexture = gl.createTexture();
  const [fieldX, fieldY] = model.field, { top, bottom } = model.section;
  const radius = Math.hypot(fieldX, fieldY, (highest - lowest) * model.stretch) / 2;
  const sections = new Map();
  const state = { ...model.view, zoom: 1, shown: [], opacity: 1, cutAt: null };
  gl.uniform3f(uniform("middle"), 0, 0, (lowest + highest) / 2);
  gl.uniform3f(uniform("stretch"), 1, 1, model.stretch);
  gl.uniform2f(uniform("field"), fieldX, fieldY);
  gl.uniform2f(uniform("sectionSpan"), top, bottom);
  gl.enable(gl.DEPTH_TEST);
  gl.enable(gl.BLEND);
  gl.depthFunc(gl.LEQUAL);
  gl.blendFunc(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA);
  gl.clearColor(14 / 255, 20 / 255, 28 / 255, 1);

  function drawShape(shape, paint, colour, texture) {
    gl.bindVertexArray(shape.array);
    gl.bindTexture(gl.TEXTURE_2D, texture);
    gl.uniform1i(uniform("paint"), paint);
    gl.uniform4fv(uniform("colour"), colour);
    gl.drawElements(gl.TRIANGLES, shape.count, gl.UNSIGNED_INT, 0);
  }

  // An unseen pass finds the nearest surface, so that only that one is blended.
  function drawRetina(opacity) {
    for (const alpha of [0, opacity]) drawShape(shapes.retina, 1, [1, 1, 1, alpha], enface);
  }

  function draw() {
    if (!canvas.clientWidth) return;
    [canvas.width, canvas.height] = [canvas.clientWidth, canvas.clientHeight].map((size) => size * Math.max(devicePixelRatio, 1.5));
    gl.viewport(0, 0, canvas.width, canvas.height);
    const [turn, tilt] = [state.turn, state.tilt].map((degrees) => (degrees * Math.PI) / 180);
    const [c, s, level, lean] = [Math.cos(turn), Math.sin(turn), Math.cos(tilt), Math.sin(tilt)];
    const zoomX = state.zoom / radius, zoomY = (zoomX * canvas.width) / canvas.height;
    gl.uniformMatrix3fv(uniform("rotation"), false, [c, s * level, -s * lean, -s, c * level, -c * lean, 0, lean, level]);
    gl.uniform3f(uniform("zoom"), zoomX, zoomY, -0.5 / radius);
    gl.uniform1f(uniform("cutAt"), state.cutAt ?? -1e6);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);

    if (state.shown.includes("retina")) {
      drawRetina(Math.min(1.6 * state.opacity, 1)); // stands for its far side, behind the lesions
      gl.clear(gl.DEPTH_BUFFER_BIT);
    }
    for (const name of state.shown.filter((name) => name !== "retina")) {
      drawShape(shapes[name], 0, [...colours[name].map((value) => value / 255), 1], enface);
    }
    if (state.cutAt !== null) drawShape(sections.get(state.cutAt), 2, [1, 1, 1, 1], sectionTexture);
    if (state.shown.includes("retina")) drawRetina(state.opacity);
    [[0, 1], [1, 0], [0, -1], [-1, 0]].forEach(([right, up], side) => {
      const x = right * (fieldX / 2 + 0.2 * radius), y = up * (fieldY / 2 + 0.2 * radius);
      const within = (percent, margin) => `${Math.min(Math.max(percent, margin), 100 - margin)}%`;
      labels[side].style.left = within(50 + 50 * zoomX * (c * x - s * y), 7);
      labels[side].style.top = within(50 - 50 * zoomY * level * (s * x + c * y), 3);
      labels[side].style.opacity = +(Math.abs(level) > 0.3 || Math.abs(c * right - s * up) > 0.5);
    });
  }

  let pending = false;
  function update(change) {
    Object.assign(state, change);
    if (!pending) requestAnimationFrame(() => ((pending = false), draw()));
    pending = true;
  }
  const turnBy = (right, down) => update({ turn: state.turn + right, tilt: Math.min(Math.max(state.tilt - down, 0), 180) });
  const zoomBy = (factor) => update({ zoom: Math.min(Math.max(state.zoom * factor, 0.5), 12) });
  let last;
  canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture((last = event).pointerId));
  canvas.addEventListener("pointermove", (event) => {
    if (!canvas.hasPointerCapture(event.pointerId)) return;
    turnBy(0.4 * (event.clientX - last.clientX), 0.4 * (event.clientY - last.clientY));
    last = event;
  });
  canvas.addEventListener("wheel", (event) => (event.preventDefault(), zoomBy(Math.exp(-event.deltaY / 600))), { passive: false });
  canvas.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: [-8, 0], ArrowRight: [8, 0], ArrowUp: [0, -8], ArrowDown: [0, 8] }[event.key];
    if (step) event.preventDefault(), turnBy(...step);
  });
  addEventListener("resize", () => update({}));

  return {
    show: (shown, opacity) => update({ shown, opacity }),
    look: (view) => update({ ...view, zoom: 1 }),
    cut(face, y = null) {
      if (face) {
        const corners = [top, bottom].flatMap((z) => [-fieldX / 2, y, z, fieldX / 2, y, z]);
        if (!sections.has(y)) sections.set(y, createShape(new Float32Array(corners), new Int32Array([0, 2, 1, 1, 2, 3])));
        fillTexture(sectionTexture, face);
      }
      update({ cutAt: y });
    },
  };
}
