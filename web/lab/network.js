// The head, as gcd_core/learn/heads.py has it, with its gradients and SGD.

import { addTo, blank, dot, zeros } from "./maths.js";

const MOMENTUM = 0.9;

export class Linear {
  /** A row of `weights` has one output's weights, and then its bias. */
  constructor(inputs, outputs, random) {
    this.weights = zeros(outputs, inputs + 1);
    this.gradient = zeros(outputs, inputs + 1);
    this.velocity = zeros(outputs, inputs + 1);
    for (const row of this.weights) for (let at = 0; at < inputs; at++) row[at] = random.normal() / Math.sqrt(inputs);
  }

  forward(x) {
    const y = blank(this.weights.length);
    for (let at = 0; at < y.length; at++) y[at] = dot(x, this.weights[at]) + this.weights[at][x.length];
    return y;
  }

  /** Add one input's part of the gradient, given the loss's slope in the output. */
  accumulate(x, slope) {
    for (let output = 0; output < slope.length; output++) {
      const row = this.gradient[output];
      for (let at = 0; at < x.length; at++) row[at] += slope[output] * x[at];
      row[x.length] += slope[output];
    }
  }

  /** The same, and return the slope in the input. */
  backward(x, slope) {
    this.accumulate(x, slope);
    const back = blank(x.length);
    this.weights.forEach((row, output) => addTo(back, row, slope[output]));
    return back;
  }

  /** One step of SGD with momentum. Biases do not decay. */
  descend(rate, decay) {
    this.weights.forEach((row, output) => {
      const gradient = this.gradient[output];
      const velocity = this.velocity[output];
      for (let at = 0; at < row.length; at++) {
        velocity[at] = MOMENTUM * velocity[at] + gradient[at] + (at < row.length - 1 ? decay * row[at] : 0);
        row[at] -= rate * velocity[at];
      }
      gradient.fill(0);
    });
  }
}

/** The normal distribution's cumulative function, to 1e-7 (Abramowitz and Stegun, 26.2.17). */
function normalBelow(x) {
  const t = 1 / (1 + 0.2316419 * Math.abs(x));
  const tail =
    normalDensity(x) * t * (0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))));
  return x < 0 ? tail : 1 - tail;
}

const normalDensity = (x) => Math.exp((-x * x) / 2) / Math.sqrt(2 * Math.PI);

/** Two linear layers with GELU between them. */
export class Head {
  constructor(inputs, hidden, outputs, random) {
    this.layers = [new Linear(inputs, hidden, random), new Linear(hidden, outputs, random)];
  }

  /** The output, with what `backward` needs. */
  forward(x) {
    const before = this.layers[0].forward(x);
    const after = blank(before.length);
    for (let at = 0; at < after.length; at++) after[at] = before[at] * normalBelow(before[at]);
    return { x, before, after, output: this.layers[1].forward(after) };
  }

  backward({ x, before, after }, slope) {
    const back = this.layers[1].backward(after, slope);
    for (let at = 0; at < back.length; at++)
      back[at] *= normalBelow(before[at]) + before[at] * normalDensity(before[at]);
    this.layers[0].accumulate(x, back);
  }
}
