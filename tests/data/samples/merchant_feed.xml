<?xml version="1.0" encoding="UTF-8"?>
<rss version="2.0" xmlns:g="http://base.google.com/ns/1.0">
  <channel>
    <title>A shop</title>
    <item>
      <g:id>007</g:id>
      <title><![CDATA[Crème & Co mug]]></title>
      <g:image_link>https://example.com/a.jpg?w=1&amp;h=2</g:image_link>
      <g:price>9.00 EUR</g:price>
      <g:gtin>4006381333931</g:gtin>
      <g:item_group_id>mug</g:item_group_id>
      <g:product_type>Home &gt; Mugs</g:product_type>
      <g:product_type>Gifts</g:product_type>
      <g:shipping>
        <g:country>FR</g:country>
        <g:price>4.00 EUR</g:price>
      </g:shipping>
    </item>
    <item>
      <g:id>7</g:id>
      <title>Plain mug</title>
      <g:price>8.00 EUR</g:price>
      <g:item_group_id>mug</g:item_group_id>
    </item>
  </channel>
</rss>
