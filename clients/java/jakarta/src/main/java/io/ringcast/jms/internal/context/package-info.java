/** The simplified API, as a thin layer over the classic one. */
package io.ringcast.jms.internal.context;
